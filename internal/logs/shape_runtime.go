package logs

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/format/linkmap"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/logs/facts"
)

// asRuntime knows what our C runtime prints. Only a frame marked exact is not a return address.
// On Windows the ID is the GUID and age as the file stores them.
//
//	#0 0x55d0c4a01160 /srv/app+0x1160 exact id=9f3c
//	#1 0x55d0c4a011bd /srv/app+0x11bd id=9f3c
//	#2 0x7f21a3001234
func asRuntime(m *mention, b *block) bool {
	if !m.Address.Known || !m.followsMark() || strings.Contains(m.After, "(") && !strings.HasPrefix(m.After, " /") {
		return false
	}
	text, id, hasID := strings.Cut(strings.TrimRight(m.After, " "), " id=")
	text, isExact := strings.CutSuffix(text, " exact")
	open := b.open[style{shape: "runtime"}]
	if !hasID && !isExact && len(b.nextLayouts) == 0 && (open == nil || m.Number <= open.lastNumber || b.row-open.lastRow > 1+maxTraceGap) {
		return false
	}
	m.standing, m.role, m.origin, m.ID = sure, returned, fromZero, facts.LeadingID(id)
	if plus := strings.LastIndex(text, "+0x"); plus > 0 {
		m.Offset.Value, m.Offset.Known = parseNumber(text[plus+1:])
		m.Module, m.ModuleGuessed, m.certain = strings.TrimSpace(text[:plus]), false, true
	}
	m.Lead, m.Name, m.FromName, m.NameOrModule = "", "", facts.Maybe{}, false
	if isExact {
		m.role = exact
	}
	if facts.IsWindows(m.Module) && m.ID != nil {
		m.ID = pe.ParseCodeView(slices.Concat([]byte("RSDS"), m.ID, []byte{0})).ID.Bytes()
	}
	if len(b.nextLayouts) > 0 || m.Number == 0 {
		b.layouts, b.nextLayouts = b.nextLayouts, nil
	}
	for _, listed := range b.layouts {
		if listed.path == m.Module {
			m.layout = listed.layout
		}
	}
	return true
}

// parseNumber reads the hex number that a text starts with.
func parseNumber(text string) (uint64, bool) {
	digits, _ := facts.Leading(strings.TrimPrefix(strings.TrimLeft(text, " \t"), "0x"), facts.IsHex)
	value, err := strconv.ParseUint(digits, 16, 64)
	return value, err == nil
}

// readRuntimeLayout reads the line that comes before the frames for each of their modules.
//
//	backtrail: layout of /srv/app: end=0x5a31 end=0x9c40 start=0x6a00 function=0x1139-0x1171 callee=0x1139
func readRuntimeLayout(line string, into *block) bool {
	_, text, _ := strings.Cut(line, "backtrail: layout of ")
	text, _, _ = strings.Cut(text, `"`)
	colon := strings.LastIndex(text, ": ")
	if colon < 0 {
		return false
	}
	layout := &linkmap.Layout{}
	for word := range strings.FieldsSeq(text[colon+1:]) {
		key, value, _ := strings.Cut(word, "=")
		_, upper, isRange := strings.Cut(value, "-")
		switch n, ok := parseNumber(value); {
		case !ok:
		case key == "start":
			layout.Starts = append(layout.Starts, n)
		case key == "end":
			layout.Ends = append(layout.Ends, n)
		case key == "callee":
			layout.Callees = append(layout.Callees, n)
		case key == "stamp":
			layout.TimeStamp = uint32(n)
		case key == "function" && isRange:
			end, _ := parseNumber(upper)
			layout.Functions = append(layout.Functions, [2]uint64{n, end})
		}
	}
	into.nextLayouts = append(into.nextLayouts[max(len(into.nextLayouts)-maxLayouts, 0):], moduleLayout{text[:colon], layout})
	into.hold(usualPatience)
	return true
}

// maxLayouts is more than the runtime prints for one trace.
const maxLayouts = 16

type moduleLayout struct {
	path   string
	layout *linkmap.Layout
}
