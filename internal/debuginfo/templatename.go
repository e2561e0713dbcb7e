package debuginfo

import (
	"bytes"
	stddwarf "debug/dwarf"
	"fmt"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarf"
)

// With -gsimple-template-names, clang leaves a template's arguments out of its name,
// wherever they can be spelled again from the entries below it.

const (
	tagGNUTemplateTemplateParameter dwarf.Tag  = 0x4106
	tagGNUTemplateParameterPack     dwarf.Tag  = 0x4107
	attrGNUTemplateName             dwarf.Attr = 0x2110
)

// maxTemplateArguments bounds those of one name, nested ones included.
const maxTemplateArguments = 5000

// templateBudget is what the arguments of one name have used so far.
type templateBudget struct{ arguments, depth int }

func isTemplateParameter(e dwarf.Entry) bool {
	switch e.Tag() {
	case stddwarf.TagTemplateTypeParameter, stddwarf.TagTemplateValueParameter, tagGNUTemplateTemplateParameter, tagGNUTemplateParameterPack:
		return true
	}
	return false
}

// lacksArguments reports whether an entry is a template whose name does not show it.
func lacksArguments(e dwarf.Entry, name []byte) bool {
	if len(name) == 0 || bytes.HasSuffix(name, []byte(">")) || e.Tag() == stddwarf.TagNamespace {
		return false
	}
	for child := range e.Children() {
		if isTemplateParameter(child) {
			return IsCxx(e.Unit())
		}
	}
	return false
}

// ownName returns an entry's name without its scope, but with its template arguments.
func (w *nameWriter) ownName(e dwarf.Entry) string {
	name := e.Inherited(stddwarf.AttrName).Text()
	if !lacksArguments(e, name) {
		return string(name)
	}
	if w.template == nil {
		w.template = &templateBudget{}
	}
	list := strings.Join(w.template.spell(nil, e), ", ")
	if strings.HasSuffix(list, ">") {
		list += " "
	}
	return string(name) + "<" + list + ">"
}

// spell appends the arguments of a template, or of a pack.
func (b *templateBudget) spell(list []string, template dwarf.Entry) []string {
	b.depth++
	defer func() { b.depth-- }()
	for e := range template.Children() {
		if !isTemplateParameter(e) {
			continue
		}
		if b.arguments++; b.arguments > maxTemplateArguments || b.depth > maxNesting {
			return append(list, "...")
		}
		switch w := (&nameWriter{argument: true, template: b}); e.Tag() {
		case tagGNUTemplateParameterPack:
			list = b.spell(list, e)
		case tagGNUTemplateTemplateParameter:
			list = append(list, e.Attr(attrGNUTemplateName).String())
		case stddwarf.TagTemplateTypeParameter:
			list = append(list, w.declare(e.Type(), ""))
		default:
			list = append(list, w.constant(e))
		}
	}
	return list
}

var literalSuffixes = map[string]string{
	"int": "", "unsigned int": "U", "long": "L", "unsigned long": "UL", "long long": "LL", "unsigned long long": "ULL",
}

// constant spells a value argument as a literal of its type.
func (w *nameWriter) constant(parameter dwarf.Entry) string {
	kind := w.unqualified(parameter.Type())
	value, ok := parameter.Attr(stddwarf.AttrConstValue).Int()
	if !ok {
		return "..."
	}
	name, digits := w.declare(kind, ""), strconv.FormatInt(value, 10)
	if strings.HasPrefix(name, "unsigned") {
		digits = strconv.FormatUint(uint64(value), 10)
	}
	if suffix, ok := literalSuffixes[name]; ok {
		return digits + suffix
	}
	switch name {
	case "bool":
		return strconv.FormatBool(value != 0)
	case "char":
		return characterLiteral(byte(value))
	case "signed char", "unsigned char":
		digits = characterLiteral(byte(value))
	}
	return "(" + name + ")" + digits
}

func characterLiteral(c byte) string {
	if c > '~' {
		return fmt.Sprintf(`'\x%02x'`, c)
	}
	return strconv.QuoteRune(rune(c))
}
