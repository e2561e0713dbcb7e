package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

// footnotes identifies the modules whose frames lack lines, so that the report
// can be decoded where their symbols are, and gives the warnings.
func (t *textWriter) footnotes() {
	unresolved := slices.DeleteFunc(slices.Clone(t.report.Modules), func(m Module) bool {
		return !t.unresolved[m.Path] || m.Symbols == SymbolsDWARF || m.Symbols == SymbolsPDB
	})
	notes := t.notes()
	if len(unresolved)+len(notes) > 0 {
		t.line("")
	}
	for _, m := range unresolved {
		t.line(t.Paint(terminal.Faint, t.identify(&m)))
	}
	for _, note := range notes {
		t.paragraph(0, terminal.Caution, "note: ", terminal.Plain, note)
	}
}

// identify describes a module on one line, as decode reads it. Where room is short, the build ID is what matters.
func (t *textWriter) identify(m *Module) string {
	text := fmt.Sprintf("module %s  base %s", m.Path, m.Base)
	if m.ID == "" {
		return text
	}
	id := "  build ID " + m.ID
	for _, shorter := range []string{"module " + m.Path, "module " + names.Base(m.Path)} {
		if !t.Full && terminal.Columns(text+id) > t.Width {
			text = shorter
		}
	}
	return text + id
}

// notes returns the warnings, less what they say of libraries that no line has shown.
func (t *textWriter) notes() (notes []string) {
	for _, warning := range t.report.Warnings {
		var all, shown []string
		for _, m := range t.report.Modules {
			if m.Warning != warning {
				continue
			}
			if all = append(all, names.Base(m.Path)); t.Full || t.shown[m.Path] {
				shown = append(shown, names.Base(m.Path))
			}
		}
		if len(all) == 0 || len(shown) > 0 {
			notes = append(notes, strings.Replace(warning, strings.Join(all, ", "), strings.Join(shown, ", "), 1))
		}
	}
	return notes
}
