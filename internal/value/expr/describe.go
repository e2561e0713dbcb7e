package expr

import (
	"fmt"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/report"
)

// Describe gives a type's size, and its members or enumerators: as one line, and one by one.
func Describe(t *debuginfo.Type) (summary string, parts []report.Value) {
	const most = 200
	summary = fmt.Sprintf("%s, a type of size %d", t.Tag, t.Size)
	if t.Size == 0 && t.Layout == nil {
		summary = t.Tag + ", a type of unknown size"
	}
	if t.Layout == nil {
		return summary, nil
	}
	var texts []string
	for _, m := range t.Layout().Members {
		part := report.Value{Name: m.Name, Type: m.Type.Name, Value: fmt.Sprintf("at offset %d", m.Offset+m.BitOffset/8)}
		if m.Base {
			part.Name = "<base>"
		}
		if m.Location != nil {
			part.Value = "virtual"
		}
		parts, texts = append(parts, part), append(texts, strings.TrimPrefix(part.Name+": "+part.Type, ": "))
	}
	for _, e := range t.Layout().Enumerators {
		part := report.Value{Name: e.Name, Value: fmt.Sprint(e.Value)}
		if t.Signed {
			part.Value = fmt.Sprint(int64(e.Value))
		}
		parts, texts = append(parts, part), append(texts, part.Name+" = "+part.Value)
	}
	for _, v := range t.Layout().Variants {
		parts, texts = append(parts, report.Value{Name: v.Name, Type: v.Type.Name}), append(texts, v.Name)
	}
	if len(parts) > most {
		parts, texts = parts[:most], append(texts[:most], "...")
	}
	return summary + " {" + strings.Join(texts, ", ") + "}", parts
}
