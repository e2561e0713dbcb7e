package explain

import (
	"cmp"
	"sync"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Options says how far to look into frames.
type Options struct {
	// Locals adds the variables in scope to the arguments.
	Locals bool
	// Contents allows what memory holds beyond scalars and pointers: strings, arrays and structs.
	Contents bool
	// Stepping shows what a variable's slot holds even before the prologue has filled it.
	Stepping bool
}

// Inspector looks into the frames of one snapshot. It is safe for concurrent use.
type Inspector struct {
	snap        *snapshot.Snapshot
	options     Options
	environment *environment
	stackOwners func() map[*snapshot.Region]*snapshot.Thread
	scopes      map[scopeKey]func() *debuginfo.Scope
	mu          sync.RWMutex
	// listings maps a cpu.PC to its []Instruction.
	listings sync.Map
}

type scopeKey struct {
	module *module.Module
	offset uint64
	detail debuginfo.Detail
}

// NewInspector returns an inspector, which reads nothing until it is asked.
func NewInspector(snap *snapshot.Snapshot, options Options) *Inspector {
	in := &Inspector{snap: snap, options: options, environment: newEnvironment(snap), scopes: map[scopeKey]func() *debuginfo.Scope{}}
	in.stackOwners = sync.OnceValue(in.findStackOwners)
	return in
}

var noScope debuginfo.Scope

// scopeOf returns a frame's variables: an empty scope if none are known.
func (in *Inspector) scopeOf(frame *unwind.Frame, detail debuginfo.Detail) *debuginfo.Scope {
	if frame.Module == nil || frame.Trampoline {
		return &noScope
	}
	key := scopeKey{frame.Module, frame.Offset(), detail}
	in.mu.RLock()
	load := in.scopes[key]
	in.mu.RUnlock()
	if load == nil {
		load = in.addScope(key)
	}
	return load()
}

func (in *Inspector) addScope(key scopeKey) func() *debuginfo.Scope {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.scopes[key] == nil {
		in.scopes[key] = sync.OnceValue(func() *debuginfo.Scope {
			return cmp.Or(key.module.Image().Symbols().Scope(key.offset, key.detail), &noScope)
		})
	}
	return in.scopes[key]
}

// Prepare reads, on all cores, the scopes that Variables will need for some stacks.
func (in *Inspector) Prepare(stacks []unwind.Stack) {
	var distinct []*unwind.Frame
	seen := map[uint64]bool{}
	for _, stack := range stacks {
		for i := range stack.Frames {
			if frame := &stack.Frames[i]; !seen[frame.PC.Lookup()] {
				seen[frame.PC.Lookup()], distinct = true, append(distinct, frame)
			}
		}
	}
	parallel.For(len(distinct), func(i int) { in.scopeOf(distinct[i], in.detail()) })
}

// Value is a variable as a report shows it.
type Value struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
	// Value has contents if they were asked for. Brief never has.
	Value string `json:"value"`
	Brief string `json:"-"`
	// Line is that of its declaration, or zero.
	Line int `json:"-"`
}

// Values are the variables of one function, or of one inlined call.
type Values struct{ Arguments, Locals []Value }

// Reader reads the frames of one stack, for one goroutine.
type Reader struct {
	*Inspector
	stack *unwind.Stack
	position
	context dwarfexpr.Context
	entries map[entryKey]entryResult
	// nesting counts the entry values under evaluation.
	nesting int
	pieces  []dwarfexpr.Piece
	text    []byte
	// spare points at scratch while the next object that is assembled may use it.
	spare   *assembly
	scratch assembly
	layouts []*layout
	damage  []span
	// byAddress holds the indexes of the frames in order of their CFAs.
	byAddress []int
}

// position is the frame that expressions are evaluated in.
type position struct {
	index int
	frame *unwind.Frame
	scope *debuginfo.Scope
	// inFrameBase guards against a frame base that is given in terms of itself.
	inFrameBase bool
	// usedThreadLocal notes that an expression needed the thread's own storage.
	usedThreadLocal bool
}

// Reader returns a reader of a stack's frames.
func (in *Inspector) Reader(stack *unwind.Stack) *Reader {
	r := &Reader{Inspector: in, stack: stack, entries: map[entryKey]entryResult{}}
	for i := range stack.Frames {
		if damage := stack.Frames[i].Damage; damage != nil && damage.Start < damage.End {
			r.damage = append(r.damage, span{damage.Start, damage.End})
		}
	}
	r.context = dwarfexpr.Context{
		PointerSize: in.snap.Arch.PointerSize, Memory: r.load, Register: r.registerWord, WideRegister: r.wideRegister,
		CFA: r.cfa, FrameBase: r.frameBase, EntryValue: r.entryValue, Parameter: r.parameter,
		ThreadLocal: func(uint64) (uint64, bool) {
			r.usedThreadLocal = true
			return 0, false
		},
	}
	return r
}

func (in *Inspector) detail() debuginfo.Detail {
	if in.options.Locals {
		return debuginfo.Locals
	}
	return debuginfo.Arguments
}

// enter makes a frame the current one.
func (r *Reader) enter(index int, detail debuginfo.Detail) {
	frame := &r.stack.Frames[index]
	if detail == debuginfo.WholeFrame && frame.Damage != nil && frame.Damage.Body != nil {
		frame = frame.Damage.Body
	}
	r.resume(position{index: index, frame: frame, scope: r.scopeOf(frame, detail)})
}

func (r *Reader) resume(p position) {
	r.position, r.context.Unit = p, p.scope.Unit
	if p.frame.Module != nil {
		r.context.Bias = p.frame.Module.Bias
	}
}

// Variables returns those of a frame: an entry for each function of its inline
// chain, innermost first. It returns nothing for a frame of which only the function is known.
func (r *Reader) Variables(index int) []Values {
	if r.stack.Frames[index].Entry {
		return nil
	}
	r.enter(index, r.detail())
	chain := make([]Values, len(r.scope.Frames))
	for i, variables := range r.scope.Frames {
		values, arguments := make([]Value, len(variables)), 0
		for j := range variables {
			if values[j] = r.value(&variables[j]); variables[j].Argument {
				arguments = j + 1
			}
		}
		chain[i] = Values{values[:arguments:arguments], values[arguments:]}
	}
	return chain
}

func (r *Reader) value(v *debuginfo.Variable) Value {
	r.spare = &r.scratch
	o := r.object(v)
	r.spare = nil
	value := Value{Name: v.Name, Type: v.Type.Name, Brief: string(o.absent), Line: v.Line}
	if o.absent == present {
		r.text = r.brief(r.text[:0], o)
		value.Brief = string(r.text)
	}
	if value.Value = value.Brief; r.options.Contents {
		value.Value = r.full(o)
	}
	return value
}

// functionAt names the function that starts at an address.
func (in *Inspector) functionAt(address uint64) string {
	m := in.snap.ModuleAt(address)
	if m == nil {
		return ""
	}
	if s, ok := m.Image().Symbols().At(address - m.Bias); ok && address-m.Bias-s.Address <= 1 {
		return symbol.Demangle(s.Name)
	}
	return ""
}
