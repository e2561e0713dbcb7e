package value

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/report"
)

// The bounds of one value's text. What lies beyond them is shown as "...".
const (
	maxElements = 100
	// maxDepth counts the levels of braces, and maxNesting also the pointers and wrappers between them.
	maxDepth   = 6
	maxNesting = 32
	// maxText is where a value stops taking on more children. Each adds some text, so it bounds the work too.
	maxText = 2000
	// usualField is the room that is kept for each field still to come, as long as that leaves leastRoom for this one.
	usualField, leastRoom = 100, 300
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
	w.whole(v)
	return string(w.out)
}

// writer walks a value's tree once, for its text and for the parts that the text is made of.
type writer struct {
	out []byte
	// follow asks for the target of the value itself, if it is a pointer.
	follow bool
	// open holds the values that are being written, outermost first.
	open []Value
	// reserved is the part of maxText that is kept for the fields that follow those, if sharing is set.
	reserved int
	sharing  bool
	// cutFields notes that a struct has lost some of its fields.
	cutFields bool
}

func (w *writer) write(texts ...string) {
	for _, text := range texts {
		w.out = append(w.out, text...)
	}
}

// whole writes a value. If a long field proves to crowd out others, it starts again and shares the room.
func (w *writer) whole(v Value) []report.Value {
	follow := w.follow
	if parts := w.value(v, 0); !w.cutFields {
		return parts
	}
	*w = writer{out: w.out[:0], follow: follow, sharing: true}
	return w.value(v, 0)
}

func (w *writer) room() int { return maxText - w.reserved - len(w.out) }

func (w *writer) value(v Value, depth int) (parts []report.Value) {
	if depth > maxDepth || len(w.open) > maxNesting {
		w.write(v.Brief())
		return nil
	}
	w.open = append(w.open, v)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	node := v.Open()
	switch w.write(node.Summary); node.Shape {
	case Leaf:
	case Pointer, Reference, Variant:
		for only := range node.Children() {
			parts = w.onlyChild(node, only.Value, depth)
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

func (w *writer) onlyChild(node Node, child Value, depth int) []report.Value {
	switch {
	case node.Shape == Pointer && !node.owns && (!w.follow || depth > 0 || child.unborn || child.isHandle()):
		return nil
	case node.Shape == Pointer:
		w.follow = false
		w.write(" -> ")
	case node.Shape == Reference && node.Summary != "":
		w.write(": ")
	case node.Shape == Variant && !isTuple(child.Type):
		w.write(" ")
	}
	if node.static != nil && node.static.Tag != child.Tag {
		w.write(anonymous.Replace(child.Tag), " ")
	}
	switch {
	case child.Kind == debuginfo.Struct && slices.ContainsFunc(w.open, child.is):
		w.write("<cycle>")
	case node.static != nil && w.room() <= 0:
		w.write(child.Brief())
	case node.static != nil && child.isUnreadable():
		w.write(string(Unreadable))
	default:
		return w.value(child, depth)
	}
	return nil
}

var anonymous = strings.NewReplacer("(anonymous namespace)::", "", "`anonymous namespace'::", "")

// isHandle reports whether a class is only declared, as a library's handles are.
func (v Value) isHandle() bool {
	return (v.Kind == debuginfo.Struct || v.Kind == debuginfo.Union) && v.Layout == nil && v.Open().Summary == string(Incomplete)
}

// is reports whether two values are one object.
func (v Value) is(other Value) bool {
	return v.inMemory() && other.inMemory() && v.address == other.address && v.Tag == other.Tag
}

func (v Value) isUnreadable() bool {
	_, absent := v.Bytes(min(v.Size, 1))
	return absent == Unreadable
}

func (w *writer) children(opening string, node Node, closing string, depth int) (parts []report.Value) {
	w.write(opening)
	index, enough, outer, fieldsLeft := uint64(0), false, w.reserved, 0
	if node.Shape == Record && w.sharing {
		for range node.Children() {
			fieldsLeft++
		}
	}
	for child := range node.Children() {
		if len(parts) > 0 {
			w.write(", ")
		}
		if enough || w.room() <= 0 {
			w.write(string(Omitted))
			w.cutFields = w.cutFields || node.Shape == Record
			break
		}
		name := w.label(node.Shape, child, index, depth+1)
		if fieldsLeft--; fieldsLeft > 0 {
			w.reserved += max(min(fieldsLeft*usualField, w.room()-leastRoom), 0)
		}
		parts, index = append(parts, w.part(name, child, depth+1)), index+max(child.Repeats, 1)
		w.reserved = outer
		if node.Shape == List || node.Shape == Map {
			enough = len(parts) == maxElements || child.isUnreadable() || child.Absent == Corrupt
		}
	}
	w.write(closing)
	return parts
}

// label writes what stands before a child, if anything does, and returns its name.
func (w *writer) label(shape Shape, child Child, index uint64, depth int) string {
	start := len(w.out)
	switch {
	case child.Base:
		w.write("<", abridged(child.Type.Name), ">")
	case shape == Map && child.Key.Absent == Present:
		w.write("[")
		w.value(*child.Key, depth)
		w.write("]")
	case shape != Record:
		return "[" + strconv.FormatUint(index, 10) + "]"
	default:
		w.write(child.Name)
	}
	name := string(w.out[start:])
	if name != "" {
		w.write(" = ")
	}
	return name
}

// abridged leaves the arguments out of a template's name, if that is long.
func abridged(name string) string {
	const longest = 48
	if template, _, ok := strings.Cut(name, "<"); ok && len(name) > longest {
		_, rest := splitArguments(name)
		return template + "<...>" + abridged(rest)
	}
	return name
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
