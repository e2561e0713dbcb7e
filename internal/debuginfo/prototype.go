package debuginfo

import (
	"bytes"
	"cmp"
	stddwarf "debug/dwarf"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// Prototype is what one copy of a function's code takes and returns. Only DWARF has enough to give one.
type Prototype struct {
	// Parameters are in order, the unnamed too. Their locations are the first that they have.
	Parameters []Variable
	// Result is nil if the type is not stated, and has no Size for void.
	Result    *Type
	FrameBase []byte
	Unit      dwarfexpr.Unit

	Rust bool
	// OldStyle marks a C function with no prototype, whose floats arrive as doubles.
	OldStyle bool
	// Unusual means that it is marked as not following the CPU's convention.
	Unusual bool
	// MayHideChanges means that an optimizer may have dropped or split parameters, if it saw every call, and left the name as it
	// was. LLVM does that, where GCC makes a clone. MarksChanges means that the function is Unusual if its result was dropped.
	MayHideChanges, MarksChanges bool
}

// Traits are what a calling convention asks of a class beyond its members.
type Traits struct {
	// ByReference is set if the class itself declares something that makes it "non-trivial for the purposes of calls",
	// as the Itanium C++ ABI says. If the compiler has Stated this, its members need not be asked.
	ByReference, Stated bool
	// Alignment is zero unless it was asked for.
	Alignment uint64
}

// The values of DW_AT_calling_convention and DW_AT_defaulted.
const (
	conventionNormal, conventionByReference = 1, 4
	defaultedInClass                        = 1
)

const (
	attrGNUVector       dwarf.Attr = 0x2107
	attrGNUAllCallSites dwarf.Attr = 0x2117
)

func (all Several) dwarf() *dwarfSource {
	for _, source := range all {
		if d, ok := source.(*dwarfSource); ok {
			return d
		}
	}
	return nil
}

// Prototype returns that of the C, C++ or Rust function that starts at an address, or nil.
func (all Several) Prototype(address uint64) *Prototype {
	d := all.dwarf()
	if d == nil {
		return nil
	}
	e := d.data.FunctionAt(address)
	if start, ok := e.EntryAddress(); !ok || start != address {
		return nil
	}
	return d.prototype(e, address)
}

// Declared returns the prototype by which the code at an address knows another image's function, or nil. It has no locations.
func (all Several) Declared(address uint64, linkage string) *Prototype {
	d := all.dwarf()
	if d == nil {
		return nil
	}
	if caller := d.data.FunctionAt(address); caller.Valid() {
		if e := d.externals.Get(caller.Unit(), findExternals)[linkage]; e.Valid() {
			return d.prototype(e, 0)
		}
	}
	return nil
}

// findExternals returns the functions that a unit only declares, by their linkage names.
func findExternals(unit *dwarf.Unit) map[string]dwarf.Entry {
	found := map[string]dwarf.Entry{}
	unit.Root().Walk(func(e dwarf.Entry, depth int) bool {
		if e.Tag() == stddwarf.TagSubprogram && e.Attr(stddwarf.AttrDeclaration).Flag() {
			if linkage := string(e.LinkageName()); linkage != "" && !strings.HasPrefix(e.Name(), "__builtin") {
				found[linkage] = e
			} else if linkage == "" && depth == 1 {
				found[e.Name()] = e
			}
		}
		return e.Tag() == stddwarf.TagNamespace || e.Tag() == stddwarf.TagClassType || e.Tag() == stddwarf.TagStructType
	})
	return found
}

func (d *dwarfSource) prototype(e dwarf.Entry, address uint64) *Prototype {
	// The unit that a link-time optimizer makes may name another language than the source's.
	source := e.Declaration().Unit()
	if source.Language() == 0 {
		source = e.Unit()
	}
	if !isC(source) && !IsCxx(source) && source.Language() != languageRust {
		return nil
	}
	f, compiler := d.function(e), d.compilers.Get(e.Unit(), readCompiler)
	convention, stated := e.Inherited(stddwarf.AttrCalling).Uint()
	s := &Prototype{
		Result: d.typeOf(e.Type(), 0), FrameBase: e.Attr(stddwarf.AttrFrameBase).Location(address), Unit: f,
		Rust: source.Language() == languageRust, OldStyle: isC(source) && !e.Inherited(stddwarf.AttrPrototyped).Flag(),
		Unusual: stated && convention != conventionNormal, MayHideChanges: compiler.hidesChanges,
		// LLVM writes a method's convention only on its declaration, which it does not update.
		MarksChanges: compiler.marksChanges && !e.Inherited(stddwarf.AttrSpecification).Valid(),
	}
	if strings.Contains(s.Result.Tag, "auto") && e.Type().Tag() == stddwarf.TagUnspecifiedType {
		s.Result = nil
	}
	for _, parameter := range parametersOf(e) {
		v, _ := f.variable(parameter, address)
		if location := parameter.Attr(stddwarf.AttrLocation); location.Valid() {
			v.Location = location.FirstLocation(address)
		} else {
			v.Fixed = true
		}
		s.Parameters = append(s.Parameters, v)
	}
	return s
}

// parametersOf puts a clone's in the order of its original's.
func parametersOf(function dwarf.Entry) []dwarf.Entry {
	parameters := children(function, stddwarf.TagFormalParameter, false)
	if !slices.ContainsFunc(parameters, func(e dwarf.Entry) bool { return abstractOrigin(e) == e }) {
		slices.SortStableFunc(parameters, func(a, b dwarf.Entry) int { return cmp.Compare(parameterID(a), parameterID(b)) })
	}
	return parameters
}

// compiler is how a unit was compiled: see Prototype.
type compiler struct{ hidesChanges, marksChanges bool }

var llvmVersion = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(rustc version 1\.|clang version )(\d+)`) })

func readCompiler(unit *dwarf.Unit) compiler {
	producer := unit.Root().Attr(stddwarf.AttrProducer).Text()
	if bytes.HasPrefix(producer, []byte("GNU ")) {
		return compiler{}
	}
	c := compiler{hidesChanges: looksOptimized(unit)}
	// The mark came with LLVM 15, which Rust has had since 1.65.
	if match := llvmVersion().FindSubmatch(producer); match != nil {
		version, _ := strconv.Atoi(string(match[2]))
		c.marksChanges = version >= 65 || version >= 15 && match[1][0] == 'c'
	}
	return c
}

// looksOptimized goes by what LLVM never writes otherwise: a list of calls, or a parameter that is not in memory.
func looksOptimized(unit *dwarf.Unit) bool {
	for call := range unit.Calls() {
		if call.Caller != nil {
			continue
		}
		if call.Entry.Attr(stddwarf.AttrCallAllCalls).Flag() || call.Entry.Attr(attrGNUAllCallSites).Flag() {
			return true
		}
		start, _ := call.Entry.EntryAddress()
		for _, parameter := range children(call.Entry, stddwarf.TagFormalParameter, false) {
			location := parameter.Attr(stddwarf.AttrLocation)
			if _, inRegister := dwarfexpr.SoleRegister(location.Location(start)); inRegister || !location.Valid() && number(parameter.Type(), stddwarf.AttrByteSize) > 0 {
				return true
			}
		}
	}
	return false
}

func readTraits(class dwarf.Entry) Traits {
	traits := Traits{Alignment: number(class, stddwarf.AttrAlignment)}
	if convention, stated := class.Attr(stddwarf.AttrCalling).Uint(); stated {
		traits.ByReference, traits.Stated = convention == conventionByReference, true
		return traits
	}
	name, _, _ := strings.Cut(class.Name(), "<")
	var deleted, usable bool
	for e := range class.Children() {
		isDeleted := e.Attr(stddwarf.AttrDeleted).Flag()
		// GCC lists a member that it declares itself only if it is used, and then may list a trivial one.
		isProvided := !isDeleted && number(e, stddwarf.AttrDefaulted) != defaultedInClass && !e.Attr(stddwarf.AttrArtificial).Flag()
		switch isMethod := e.Tag() == stddwarf.TagSubprogram; {
		case number(e, stddwarf.AttrVirtuality) != 0, strings.HasPrefix(e.Name(), "_vptr"):
			traits.ByReference = true
		case isMethod && strings.HasPrefix(e.Name(), "~"):
			traits.ByReference = traits.ByReference || isProvided
		case isMethod && e.Name() == name && takesOwnClass(e, class):
			traits.ByReference, deleted, usable = traits.ByReference || isProvided, deleted || isDeleted, usable || !isDeleted
		}
	}
	traits.ByReference = traits.ByReference || deleted && !usable
	return traits
}

// takesOwnClass reports whether a constructor is one that copies or moves.
func takesOwnClass(constructor, class dwarf.Entry) bool {
	parameters := slices.DeleteFunc(children(constructor, stddwarf.TagFormalParameter, false), func(e dwarf.Entry) bool {
		return e.Attr(stddwarf.AttrArtificial).Flag()
	})
	if len(parameters) != 1 {
		return false
	}
	reference := unqualified(parameters[0].Type())
	if reference.Tag() != stddwarf.TagReferenceType && reference.Tag() != stddwarf.TagRvalueReferenceType {
		return false
	}
	target := unqualified(reference.Type())
	return target == class || TypeName(target) == TypeName(class)
}

func unqualified(t dwarf.Entry) dwarf.Entry {
	for range maxNesting {
		if tag := t.Tag(); tag != stddwarf.TagTypedef && tag != stddwarf.TagConstType && tag != stddwarf.TagVolatileType {
			break
		}
		t = t.Type()
	}
	return t
}
