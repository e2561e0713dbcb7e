package pdb

import (
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// Flags of an S_LOCAL.
const (
	isParameter = 1 << 0
	// isReturnValue marks the compiler's own name for a result.
	isReturnValue = 1 << 7
)

// Variable is an argument or a local variable.
type Variable struct {
	Name string
	Type TypeIndex
	// Location is empty if it is nowhere at the scope's address.
	Location dwarfexpr.Expr
	// Fixed means that the location is given for the whole function, its prologue included.
	Fixed    bool
	Argument bool
}

// Scope is a function's variables at one address.
type Scope struct {
	// Frames matches the chain that File.Frames yields. Each has its arguments,
	// then its locals, those of the innermost block first.
	Frames [][]Variable
	// Others belong to the blocks and inlined calls that do not cover the address.
	Others []Variable
	// Entry is the function's first instruction. Body is the first after its prologue, or zero.
	Entry, Body uint64
}

// block is a function, an inlined call or a block, while its symbols are being read.
type block struct {
	// frame is its place in Scope.Frames, or -1 if it does not cover the address.
	frame     int
	inlined   bool
	variables []Variable
	// tracked holds the names of the variables that come with ranges.
	tracked map[string]bool
}

// scopeReader collects the variables of a procedure at an original address.
type scopeReader struct {
	*File
	procedure *procedure
	address   uint32
	others    bool
	info      frameInfo
	// frames leads from the offset of a covering site's symbol to its place in Scope.Frames.
	frames map[uint32]int
	// parameters counts those that are still to come; the older symbols have no flag for them.
	parameters int
	open       []block
	scope      Scope
}

// Scope returns the variables at an address, or nil. Scope.Others is filled only if it is asked for.
func (f *File) Scope(address uint64, others bool) *Scope {
	original := f.originalOf(address)
	p := f.procedureAt(original)
	if p == nil {
		return nil
	}
	h := p.header()
	r := scopeReader{File: f, procedure: p, address: original, others: others, info: p.frameInfo(), frames: map[uint32]int{}}
	tree := p.inlined()
	for i := tree.siteAt(original); i >= 0; i = tree.sites[i].parent {
		r.frames[tree.sites[i].record] = len(r.frames)
	}
	r.scope = Scope{Frames: make([][]Variable, len(r.frames)+1), Entry: f.imageAddress(h.start)}
	if body := p.bodyStart(h); body != 0 {
		r.scope.Body = f.imageAddress(body)
	}
	r.parameters = f.countParameters(h.signature)
	r.open = []block{{frame: len(r.frames)}}
	r.read(p.module.children(p.record))
	for len(r.open) > 0 {
		r.closeBlock()
	}
	for _, variables := range r.scope.Frames {
		slices.SortStableFunc(variables, argumentsFirst)
	}
	return &r.scope
}

func argumentsFirst(a, b Variable) int {
	switch {
	case a.Argument == b.Argument:
		return 0
	case a.Argument:
		return -1
	}
	return 1
}

// bodyStart returns the end of the prologue, or zero. clang leaves it to be told from the lines.
func (p *procedure) bodyStart(h header) uint32 {
	if h.body != 0 {
		return h.start + h.body
	}
	frame := p.frameInfo()
	if first, ok := p.module.rowAt(h.start); ok && h.epilogue == 0 && frame.size+frame.savedRegisters > 0 && first.end-h.start < h.size {
		return first.end
	}
	return 0
}

func (f *File) countParameters(signature TypeIndex) (count int) {
	arguments, this, _ := f.signature(signature)
	for arguments.Left() > 0 {
		// An ellipsis is listed as no type.
		if arguments.U32() != 0 {
			count++
		}
	}
	if this != 0 {
		count++
	}
	return count
}

func (r *scopeReader) read(c cursor.Cursor) {
	for c.Left() > 0 {
		record, top := uint32(c.Pos()), r.open[len(r.open)-1]
		switch kind, body := nextRecord(&c); kind {
		case symBlock:
			body.Skip(8)
			if size := body.U32(); r.address-r.readAddress(&body) >= size {
				top.frame = -1
			}
			r.open = append(r.open, block{frame: top.frame, inlined: top.inlined})
		case symInlineSite, symInlineSiteCounted:
			frame, covers := r.frames[record]
			if !covers {
				frame = -1
			}
			r.open = append(r.open, block{frame: frame, inlined: true})
		case symEnd, symInlineSiteEnd:
			if len(r.open) > 1 {
				r.closeBlock()
			}
		default:
			if top.frame >= 0 || r.others {
				r.readVariable(kind, body, &c)
			}
		}
	}
}

func (r *scopeReader) readVariable(kind uint16, body cursor.Cursor, rest *cursor.Cursor) {
	switch kind {
	case symLocal:
		r.readLocal(body, rest)
	case symRegisterRelative, symFrameRelative, symRegister:
		r.readPlain(kind, body)
	case symLocalData, symLocalThreadData, symConstant:
		static, _ := r.readData(kind, body)
		r.add(Variable{Name: static.Name, Type: static.Type, Location: static.Location})
	}
}

func (r *scopeReader) closeBlock() {
	top := r.open[len(r.open)-1]
	r.open = r.open[:len(r.open)-1]
	if top.frame < 0 {
		r.scope.Others = append(r.scope.Others, top.variables...)
	} else {
		r.scope.Frames[top.frame] = append(r.scope.Frames[top.frame], top.variables...)
	}
}

func (r *scopeReader) add(v Variable) {
	if top := &r.open[len(r.open)-1]; v.Name != "" {
		top.variables = append(top.variables, v)
	}
}

// readLocal reads a variable, and consumes the ranges that follow it.
func (r *scopeReader) readLocal(body cursor.Cursor, rest *cursor.Cursor) {
	v := Variable{Type: TypeIndex(body.U32())}
	flags := body.U16()
	v.Name, v.Argument = string(body.CString()), flags&isParameter != 0
	if v.Argument && len(r.open) == 1 {
		r.parameters = 0
	}
	r.locate(&v, rest)
	top := &r.open[len(r.open)-1]
	if top.tracked == nil {
		top.tracked = map[string]bool{}
	}
	top.tracked[v.Name] = true
	if flags&isReturnValue == 0 {
		r.add(v)
	}
}

// readPlain reads a variable that has one location throughout.
func (r *scopeReader) readPlain(kind uint16, c cursor.Cursor) {
	v := Variable{Fixed: true, Argument: r.parameters > 0 && len(r.open) == 1}
	if kind == symRegister {
		// The register holds it only for a time, which is not given.
		v.Type = TypeIndex(c.U32())
		c.Skip(2)
	} else if offset := c.Int(4); kind == symFrameRelative {
		v.Type, v.Location = TypeIndex(c.U32()), r.inFrame(v.Argument, offset)
	} else {
		v.Type, v.Location = TypeIndex(c.U32()), r.atRegister(c.U16(), offset)
	}
	v.Name = string(c.CString())
	// In optimized code MSVC repeats each S_LOCAL in this older form, with a slot that it may never fill.
	if r.open[len(r.open)-1].tracked[v.Name] {
		return
	}
	if v.Argument && v.Name != "__$ReturnUdt" {
		r.parameters--
	}
	if v.Argument && r.info.flags&optimizedForSpeed != 0 && r.isX64() {
		v.Location = nil
	}
	r.add(v)
}
