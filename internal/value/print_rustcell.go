package value

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// Rust's pointers, cells and locks.

// isRustBox reports whether a pointer is a Box, which rustc describes as a pointer with a name.
func isRustBox(t *debuginfo.Type) bool { return strings.HasPrefix(t.Tag, "alloc::boxed::Box<") }

func rustBox(v Value) Node {
	o := object{Value: v, title: "Box"}
	if node := o.owner(o.title, o.number(v), o.target(v)); o.absent == Present {
		return node
	}
	return leaf(o.absent)
}

// rustUnsizedBox reads a Box of a string, of a slice or of a trait object, which is two words.
func rustUnsizedBox(o *object) Node {
	switch held := argument(o.Type, 0); {
	case held == "str":
		return rustString(o)
	case strings.HasPrefix(held, "["):
		return rustSlice(o)
	}
	address := o.read("pointer")
	return o.owner(o.title, address, o.frame.At(address, o.implementer(o.Value))).retyped()
}

func rustTraitObject(o *object) Node {
	address, class := o.read("pointer"), o.implementer(o.Value)
	if summary := string(appendAddress(nil, address)); class != opaque {
		return parent(Pointer, summary, o.frame.At(address, class)).retyped()
	}
	o.require(false)
	return Node{}
}

// retyped has the type of a pointer's target shown, since the pointer's own does not tell it.
func (n Node) retyped() Node {
	n.static = opaque
	return n
}

// implementer returns the type behind a pointer to a trait object, or opaque.
func (o *object) implementer(pointer Value) *debuginfo.Type {
	f, table := o.frame, o.number(o.within(pointer, "vtable"))
	if f.Scope.Links != nil && f.Module != nil {
		if t := f.Scope.Links.Implementer(table - f.Module.Bias); t != nil {
			return t
		}
	}
	return opaque
}

// rustCounted reads an Rc, an Arc or a Weak: a pointer to two counts, which the value follows.
func rustCounted(o *object) Node {
	f, pointer := o.frame, o.within(o.member("ptr"), "pointer")
	thin := pointer
	if pointer.Kind == debuginfo.Struct {
		thin = o.within(pointer, "data_ptr", "pointer")
	}
	inner := o.target(thin)
	if !o.require(true) {
		return Node{}
	}
	if o.number(thin) == f.arch.Wrap(^uint64(0)) {
		return leaf(o.title + " (empty)")
	}
	if !f.mapped(inner.address) {
		return leaf(Invalid)
	}
	counts := o.wordsAt(inner, 2)
	if _, isTraitObject := pointer.find("vtable"); isTraitObject {
		// The table has the value's alignment after its destructor and its size.
		alignment := o.wordsAt(f.At(o.number(o.within(pointer, "vtable")), opaque), 3)[2]
		target := inner.Part(max(2*f.word(), alignment), o.implementer(pointer))
		return o.counted("strong", counts[0], "weak", counts[1], inner.address, target).retyped()
	}
	target := o.within(inner, "value", "data")
	if pointer.Kind == debuginfo.Struct {
		// Rust 1.63 gives an unsized field no offset.
		target.address = max(target.address, inner.address+2*f.word())
		target = o.unsized(target, o.number(o.within(pointer, "length")))
	}
	return o.counted("strong", counts[0], "weak", counts[1], inner.address, target)
}

// unsized returns the str or the slice that starts with a value, as a reference to it. rustc describes only its first element.
func (o *object) unsized(first Value, length uint64) Value {
	held, word := argument(o.Type, 0), o.frame.word()
	o.require(held == "str" || strings.HasPrefix(held, "["))
	layout := &debuginfo.Layout{Members: []debuginfo.Member{
		{Name: "data_ptr", Type: &debuginfo.Type{Kind: debuginfo.Pointer, Size: word, Element: func() *debuginfo.Type { return first.Type }}},
		{Name: "length", Type: unsigned(word), Offset: word},
	}}
	order := o.frame.arch.Order
	words := order.AppendUint(order.AppendUint(nil, first.address, int(word)), length, int(word))
	return o.frame.Literal(words, &debuginfo.Type{Kind: debuginfo.Struct, Name: held, Tag: "&" + held, Size: 2 * word, Layout: func() *debuginfo.Layout { return layout }})
}

// rustBorrow reads a Ref or a RefMut.
func rustBorrow(o *object) Node {
	pointer := o.member("value")
	if pointer.Kind == debuginfo.Struct {
		pointer = o.within(pointer, "pointer")
	}
	return o.owner(o.title, o.number(pointer), o.target(pointer))
}

// rustGuard reads what holds a lock. One that only reads points at the data, and the others at the lock.
func rustGuard(o *object) Node {
	var data Value
	if lock, ok := o.find("lock"); ok {
		data = o.within(o.within(o.target(lock), "data"), "value")
	} else {
		data = o.target(o.within(o.member("data"), "pointer"))
	}
	return o.owner(o.title, data.address, data)
}

func rustRefCell(o *object) Node {
	summary := o.title
	switch borrows := o.read("borrow"); {
	case borrows>>(8*o.frame.word()-1) != 0:
		summary += " (borrowed mutably)"
	case borrows != 0:
		summary += " (borrowed)"
	}
	return parent(Reference, summary, o.member("value"))
}

// rustLock reads a Mutex or an RwLock. Whether it is held is known where it is a futex.
func rustLock(o *object) Node {
	// The two bits above these say who waits for an RwLock.
	const holders = 1<<30 - 1
	isSet := func(outer string, mask uint64, names ...string) bool {
		flag, ok := o.member(outer).find(names...)
		return ok && o.number(flag.Part(0, unsigned(flag.Size)))&mask != 0
	}
	var states []string
	if isSet("inner", holders, "futex", "state") {
		states = append(states, "locked")
	}
	if isSet("poison", 1, "failed") {
		states = append(states, "poisoned")
	}
	summary := o.title
	if states != nil {
		summary += " (" + strings.Join(states, ", ") + ")"
	}
	return parent(Reference, summary, o.member("data"))
}

// rustWrapper shows a type as its only field.
func rustWrapper(o *object) Node {
	fields := slices.Collect(o.Members())
	if !o.require(len(fields) == 1) {
		return Node{}
	}
	return parent(Reference, "", fields[0].Value)
}

func rustAtomic(o *object) Node {
	if strings.HasSuffix(o.Tag, "AtomicBool") || argument(o.Type, 0) == "bool" {
		return parent(Reference, "", o.Part(0, boolean))
	}
	if held := o.frame.parameterOf(o.Type, 0); held != nil && o.title == "Atomic" {
		return parent(Reference, "", o.Part(0, held))
	}
	return rustWrapper(o)
}
