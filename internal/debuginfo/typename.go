package debuginfo

import (
	"cmp"
	stddwarf "debug/dwarf"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarf"
)

// maxNameSteps bounds the entries that one name is made from, in case they refer to each other.
const maxNameSteps = 500

// nameWriter spells types and functions from their entries.
type nameWriter struct {
	// demangled asks for the demangler's way: typedefs resolved, and `char const*`.
	demangled bool
	demangle  func(linkage string) string
	// argument asks for clang's way with a template's argument: typedefs resolved, and `char *const[2]`.
	argument bool
	steps    int
	// template is set within a template's arguments.
	template *templateBudget
}

// TypeName spells a type as C and C++ do. An entry that is not valid is void.
func TypeName(e dwarf.Entry) string { return new(nameWriter).declare(e, "") }

// Signature spells a C++ function that has no linkage name as if it had been demangled.
func Signature(e dwarf.Entry, demangle func(linkage string) string) string {
	return (&nameWriter{demangled: true, demangle: demangle}).function(e.Declaration(), e)
}

// function takes the scope from the declaration, and the parameters from the definition if the declaration has none.
func (w *nameWriter) function(declaration, definition dwarf.Entry) string {
	name := w.ownName(declaration)
	if name == "" {
		return ""
	}
	scope := w.scope(declaration)
	// With C linkage, as main has, a function is known by its name alone.
	if scope == "" && declaration.Attr(stddwarf.AttrExternal).Flag() && !strings.Contains(name, "<") {
		return name
	}
	list, qualifier := w.parameters(declaration)
	if list == "" && qualifier == "" {
		list, qualifier = w.parameters(definition)
	}
	return scope + name + "(" + list + ")" + qualifier
}

// scope returns what stands before the name of something declared in a namespace, class or function.
func (w *nameWriter) scope(e dwarf.Entry) string {
	parent := e.Parent()
	if w.steps++; !parent.Valid() || w.steps > maxNameSteps {
		return ""
	}
	if parent.Tag() != stddwarf.TagSubprogram {
		return w.qualified(parent) + "::"
	}
	if !w.demangled {
		return ""
	}
	if linkage := string(parent.LinkageName()); linkage != "" {
		return w.demangle(linkage) + "::"
	}
	return w.function(parent.Declaration(), parent) + "::"
}

func (w *nameWriter) qualified(e dwarf.Entry) string {
	if full := e.Attr(stddwarf.AttrSignature).Entry(); full.Valid() {
		e = full
	}
	name := w.ownName(e)
	if name == "" {
		name = w.unnamed(e)
	}
	return w.scope(e.Declaration()) + name
}

func (w *nameWriter) unnamed(e dwarf.Entry) string {
	if e.Tag() == stddwarf.TagNamespace {
		return "(anonymous namespace)"
	}
	for member := range e.Children() {
		if member.Tag() == stddwarf.TagSubprogram && strings.HasPrefix(member.Name(), "operator()") {
			return "{lambda}"
		}
	}
	return "{...}"
}

// parameters returns the types of a function's parameters, and what follows them in a method, such as " const".
func (w *nameWriter) parameters(function dwarf.Entry) (list, qualifier string) {
	var types []string
	function.Walk(func(e dwarf.Entry, _ int) bool {
		switch {
		case e.Tag() == stddwarf.TagUnspecifiedParameters:
			types = append(types, "...")
		case e.Tag() != stddwarf.TagFormalParameter:
		case !e.Inherited(stddwarf.AttrArtificial).Flag():
			types = append(types, w.declare(w.unqualified(e.Type()), ""))
		case w.unqualified(e.Type()).Type().Tag() == stddwarf.TagConstType:
			qualifier = " const"
		}
		return e.Tag() == tagGNUParameterPack
	})
	if function.Attr(stddwarf.AttrReference).Flag() {
		qualifier += " &"
	} else if function.Attr(stddwarf.AttrRvalueReference).Flag() {
		qualifier += " &&"
	}
	return strings.Join(types, ", "), qualifier
}

// unqualified drops the qualifiers of a parameter itself, which are no part of its function's type.
func (w *nameWriter) unqualified(e dwarf.Entry) dwarf.Entry {
	for ; w.steps < maxNameSteps; e = e.Type() {
		switch w.steps++; {
		case e.Tag() == stddwarf.TagConstType, e.Tag() == stddwarf.TagVolatileType, e.Tag() == stddwarf.TagRestrictType:
		case !w.resolves(e):
			return e
		}
	}
	return e
}

// resolves reports whether an entry is a typedef to see through. One that names an unnamed type is that type's name.
func (w *nameWriter) resolves(e dwarf.Entry) bool {
	if !w.demangled && !w.argument || !isAlias(e) {
		return false
	}
	switch target := e.Type(); target.Tag() {
	case stddwarf.TagStructType, stddwarf.TagClassType, stddwarf.TagUnionType, stddwarf.TagEnumerationType:
		return target.Name() != ""
	}
	return true
}

func isAlias(e dwarf.Entry) bool {
	return e.Tag() == stddwarf.TagTypedef || e.Tag() == stddwarf.TagTemplateAlias
}

// declare spells a type around a declarator, working from the inside out as C does.
func (w *nameWriter) declare(e dwarf.Entry, declarator string) string {
	if w.steps++; w.steps > maxNameSteps {
		return "..."
	}
	switch tag := e.Tag(); {
	case !e.Valid():
		return w.join("void", declarator)
	case w.resolves(e), tag == stddwarf.TagRestrictType, tag == tagLLVMPointerAuthentication:
		return w.declare(e.Type(), declarator)
	case tag == stddwarf.TagConstType, tag == stddwarf.TagVolatileType, tag == stddwarf.TagAtomicType:
		return w.qualify(e, declarator)
	case tag == stddwarf.TagArrayType:
		if declarator = grouped(declarator); w.demangled && strings.HasSuffix(declarator, ")") {
			declarator += " "
		}
		return w.declare(e.Type(), declarator+dimensions(e))
	case tag == stddwarf.TagSubroutineType:
		list, qualifier := w.parameters(e)
		return w.declare(e.Type(), grouped(declarator)+"("+list+")"+qualifier)
	case tag == stddwarf.TagPtrToMemberType:
		return w.declare(e.Type(), " "+w.qualified(e.Attr(stddwarf.AttrContainingType).Entry())+"::*"+declarator)
	case pointerSign(tag) != "" && e.Name() == "":
		return w.declare(e.Type(), pointerSign(tag)+declarator)
	}
	return w.join(w.named(e), declarator)
}

func pointerSign(tag dwarf.Tag) string {
	switch tag {
	case stddwarf.TagPointerType:
		return "*"
	case stddwarf.TagReferenceType:
		return "&"
	case stddwarf.TagRvalueReferenceType:
		return "&&"
	}
	return ""
}

func (w *nameWriter) qualify(e dwarf.Entry, declarator string) string {
	word := map[dwarf.Tag]string{stddwarf.TagConstType: "const", stddwarf.TagVolatileType: "volatile", stddwarf.TagAtomicType: "_Atomic"}[e.Tag()]
	if w.demangled || pointerSign(e.Type().Tag()) != "" {
		if w.argument {
			return w.declare(e.Type(), w.join(word, declarator))
		}
		return w.declare(e.Type(), " "+w.join(word, declarator))
	}
	// GCC qualifies both an array and its elements.
	return word + " " + strings.TrimPrefix(w.declare(e.Type(), declarator), word+" ")
}

func (w *nameWriter) join(name, declarator string) string {
	if declarator == "" || declarator[0] == ' ' || w.argument && declarator[0] == '[' || w.demangled && (declarator[0] == '*' || declarator[0] == '&') {
		return name + declarator
	}
	return name + " " + declarator
}

func grouped(declarator string) string {
	if !strings.ContainsAny(declarator, "*&") || declarator[0] == '[' || declarator[0] == '(' {
		return declarator
	}
	return "(" + strings.TrimSpace(declarator) + ")"
}

func dimensions(array dwarf.Entry) string {
	var text strings.Builder
	for bounds := range array.Children() {
		count, ok := bounds.Attr(stddwarf.AttrCount).Uint()
		if last, bounded := bounds.Attr(stddwarf.AttrUpperBound).Uint(); bounded {
			count, ok = last+1, true
		}
		if text.WriteByte('['); ok {
			text.WriteString(strconv.FormatUint(count, 10))
		}
		text.WriteByte(']')
	}
	return text.String()
}

// usualSpellings holds the types that GCC names in an order of its own.
var usualSpellings = map[string]string{
	"short int": "short", "short unsigned int": "unsigned short", "long int": "long", "long unsigned int": "unsigned long",
	"long long int": "long long", "long long unsigned int": "unsigned long long", "__int128 unsigned": "unsigned __int128",
}

func (w *nameWriter) named(e dwarf.Entry) string {
	if e.Tag() == stddwarf.TagBaseType {
		return cmp.Or(usualSpellings[e.Name()], e.Name())
	}
	if w.argument && e.Tag() == stddwarf.TagUnspecifiedType {
		return "std::nullptr_t"
	}
	keyword := map[dwarf.Tag]string{stddwarf.TagStructType: "struct ", stddwarf.TagUnionType: "union ", stddwarf.TagEnumerationType: "enum "}[e.Tag()]
	if isC(e.Unit()) && !w.demangled {
		return keyword + cmp.Or(e.Name(), "{...}")
	}
	return w.qualified(e)
}

func isC(unit *dwarf.Unit) bool {
	switch unit.Language() {
	case 0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x3e: // DW_LANG_C and its editions
		return true
	}
	return false
}

// IsCxx reports whether the language is C++. It asks the units in turn, since the partial ones of dwz state no language.
func IsCxx(units ...*dwarf.Unit) bool {
	for _, unit := range units {
		if unit == nil {
			continue
		}
		switch unit.Language() {
		case 0:
		case 0x04, 0x11, 0x19, 0x1a, 0x21, 0x2a, 0x2b, 0x3a: // DW_LANG_C_plus_plus and its editions
			return true
		default:
			return false
		}
	}
	return false
}
