package report

import (
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/terminal"
)

// wrapper breaks a value's text into lines, between its members and elements where it can.
type wrapper struct {
	width int
	lines []string
	// used counts the columns of the last line, with what stands before the value.
	used int
}

// wrapValue returns the lines of a value that starts at some column. Those after the first hang below indent.
func wrapValue(text string, column, indent, width int) []string {
	w := wrapper{width: width, lines: []string{""}, used: column}
	w.value(terminal.Clean(text), "", indent)
	return w.lines
}

// value writes text, and then the punctuation that must stay with its end.
func (w *wrapper) value(text, after string, indent int) {
	if w.fits(text + after) {
		w.add(text + after)
		return
	}
	// Deep levels stop moving right, so that some room is always left.
	indent = min(indent+2, w.width/2)
	head, items, tail := splitValue(text)
	if len(items) == 0 {
		w.words(text+after, indent)
		return
	}
	startsLine := strings.TrimSpace(w.lines[len(w.lines)-1]) == "" && len(w.lines) > 1 && len(head) == 1
	w.words(head, indent)
	// A heading goes on into its only item, as in `Some({`.
	ownLine := len(items) > 1 || strings.HasSuffix(head, "{")
	for i, item := range items {
		end := ","
		if i == len(items)-1 {
			end = tail + after
		}
		switch {
		case i == 0 && !ownLine:
			w.value(item, end, indent-2)
			return
		case i == 0 && startsLine:
		case ownLine || !w.fits(" "+item+end):
			w.newLine(indent)
		default:
			w.add(" ")
		}
		before := len(w.lines)
		w.value(item, end, indent)
		ownLine = len(w.lines) > before
	}
}

// words writes text that has no parts. It is cut at spaces, unless it is within a string, which fills each line.
func (w *wrapper) words(text string, indent int) {
	for !w.fits(text) {
		room := string([]rune(text)[:max(w.width-w.used, 0)])
		outsideQuotes, _, _ := strings.Cut(room, `"`)
		switch space := strings.LastIndex(outsideQuotes, " "); {
		case w.used > indent && indent+utf8.RuneCountInString(text) <= w.width && space < 0:
		case space > 0 && (outsideQuotes == room || indent+utf8.RuneCountInString(text[space+1:]) <= w.width):
			w.add(text[:space])
			text = text[space+1:]
		default:
			// A space at the end of a line would not be seen.
			if trimmed := strings.TrimRight(room, " "); trimmed != "" {
				room = trimmed
			}
			w.add(room)
			text = text[len(room):]
		}
		w.newLine(indent)
	}
	w.add(text)
}

func (w *wrapper) fits(text string) bool {
	return text == "" || w.used+utf8.RuneCountInString(text) <= w.width
}

func (w *wrapper) add(text string) {
	w.lines[len(w.lines)-1] += text
	w.used += utf8.RuneCountInString(text)
}

func (w *wrapper) newLine(indent int) {
	w.lines, w.used = append(w.lines, strings.Repeat(" ", indent)), indent
}

// splitValue takes apart a value that ends in a list between braces or parentheses. head and tail include those.
func splitValue(text string) (head string, items []string, tail string) {
	depth, start, quote := 0, 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' && i > 0 && text[i-1] == ' ':
			quote = c
		case c == '{' || c == '(' || c == '[' || c == '<':
			if depth++; depth == 1 {
				head, items, start = text[:i+1], nil, i+1
			}
		case depth == 1 && strings.HasPrefix(text[i:], ", "):
			items, start = append(items, text[start:i]), i+len(", ")
		case c == '}' || c == ')' || c == ']' || c == '>' && i > 0 && text[i-1] != '-':
			if depth--; depth == 0 && c != '>' && i > start && (i == len(text)-1 || strings.HasPrefix(text[i+1:], " <repeats ")) {
				return head, append(items, text[start:i]), text[i:]
			}
		}
	}
	return text, nil, ""
}

// assignment writes a name, which is already painted and takes some columns, with its value and a note.
func (t *textWriter) assignment(indent int, name string, columns int, value, note string) {
	lines := wrapValue(value, indent+columns+len(" = "), indent, t.Width)
	before, used := strings.Repeat(" ", indent)+name+t.Paint(terminal.Faint, " = "), indent+columns+len(" = ")
	for _, line := range lines[:len(lines)-1] {
		t.line(before, t.Paint(valueStyle(value), line))
		before, used = "", 0
	}
	last := lines[len(lines)-1]
	if note != "" && used+terminal.Columns(last+note) > t.Width {
		t.line(before, t.Paint(valueStyle(value), last))
		before, last = strings.Repeat(" ", indent), ""
	}
	t.line(before, t.Paint(valueStyle(value), last), t.Paint(terminal.Faint, note))
}
