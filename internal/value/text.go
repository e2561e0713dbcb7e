package value

import (
	"strconv"

	"github.com/backtrail/backtrail/report"
)

// The bounds of one value's text. What lies beyond them is shown as "...".
const (
	maxElements = 100
	maxDepth    = 6
	// maxText is where a value stops taking on more children. Each adds some text, so it bounds the work too.
	maxText = 2000
)

const elided = "{...}"

// Brief writes a scalar or a pointer, and never what memory holds beyond it.
func (v Value) Brief() string {
	switch {
	case v.Absent != Present:
		return string(v.Absent)
	case !isScalar(v.Type):
		return elided
	}
	data, absent := v.Bytes(v.Size)
	if absent != Present {
		return string(absent)
	}
	f := v.frame
	if f.Radix != 0 && isIntegral(v.Type) {
		return inRadix(data, f.arch.Order, v.Signed, f.Radix)
	}
	f.text = f.appendScalar(f.text[:0], v.Type, data)
	return string(f.text)
}

// Text writes a value with its contents, on one line.
func (v Value) Text() string {
	var w writer
	w.value(v, 0)
	return string(w.out)
}

// writer walks a value's tree once, for its text and for the parts that the text is made of.
type writer struct {
	out []byte
	// follow asks for the target of the value itself, if it is a pointer.
	follow bool
}

func (w *writer) write(texts ...string) {
	for _, text := range texts {
		w.out = append(w.out, text...)
	}
}

func (w *writer) value(v Value, depth int) (parts []report.Value) {
	if depth > maxDepth {
		w.write(v.Brief())
		return nil
	}
	node := v.Open()
	switch w.write(node.Summary); node.Shape {
	case Leaf:
	case Pointer:
		for target := range node.Children() {
			if w.follow && depth == 0 {
				w.write(" -> ")
				parts = w.value(target.Value, depth+1)
			}
		}
	case Reference, Variant:
		for only := range node.Children() {
			if node.Shape == Reference {
				w.write(": ")
			} else if !isTuple(only.Type) {
				w.write(" ")
			}
			parts = w.value(only.Value, depth+1)
		}
	case Tuple:
		parts = w.children("(", node, ")", depth)
	default:
		if node.Summary != "" {
			w.write(" = ")
		}
		parts = w.children("{", node, "}", depth)
	}
	return parts
}

func (w *writer) children(opening string, node Node, closing string, depth int) (parts []report.Value) {
	w.write(opening)
	index, enough := uint64(0), false
	for child := range node.Children() {
		if len(parts) > 0 {
			w.write(", ")
		}
		if enough || len(w.out) >= maxText {
			w.write("...")
			break
		}
		name := child.Name
		switch {
		case child.Base:
			name = "<" + child.Type.Name + ">"
		case node.Shape != Record:
			name = "[" + strconv.FormatUint(index, 10) + "]"
		}
		if name != "" && node.Shape == Record {
			w.write(name, " = ")
		}
		parts, index = append(parts, w.part(name, child, depth+1)), index+max(child.Repeats, 1)
		if node.Shape == List {
			_, absent := child.Bytes(1)
			enough = len(parts) == maxElements || absent == Unreadable
		}
	}
	w.write(closing)
	return parts
}

// part leaves out the child's type, whose name in C++ can be longer than all the text.
func (w *writer) part(name string, child Child, depth int) report.Value {
	start := len(w.out)
	parts := w.value(child.Value, depth)
	if child.Repeats > 0 {
		w.write(" <repeats ", strconv.FormatUint(child.Repeats, 10), " times>")
	}
	return report.Value{Name: name, Value: string(w.out[start:]), Children: parts}
}
