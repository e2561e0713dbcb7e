package patch

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// Bytes returns a plan in a form that only this build of backtrail reads.
func (p *Plan) Bytes() []byte {
	c := coder{data: make([]byte, 0, p.Size()/2)}
	c.plan(p)
	return c.data
}

// FromBytes returns the plan that Bytes was called on. The data must be undamaged, and the image the same.
func FromBytes(image *module.Image, data []byte) *Plan {
	p := newPlan(image)
	(&coder{data: data, image: image}).plan(p)
	p.arrange()
	return p
}

// coder goes over a plan's fields. It reads them from data if it has an image, and else appends them there.
type coder struct {
	data  []byte
	image *module.Image
	// at is how much has been read, and address the last that was coded.
	at      int
	address uint64
}

func number[N ~int | ~int32 | ~int64 | ~uint8 | ~uint64](c *coder, n *N) {
	switch {
	case c.image == nil && uint64(*n) < 0x80:
		c.data = append(c.data, byte(*n))
	case c.image == nil:
		c.data = binary.AppendUvarint(c.data, uint64(*n))
	case c.data[c.at] < 0x80:
		*n, c.at = N(c.data[c.at]), c.at+1
	default:
		value, size := binary.Uvarint(c.data[c.at:])
		*n, c.at = N(value), c.at+size
	}
}

func (c *coder) flags(flags ...*bool) {
	var bits uint8
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	if number(c, &bits); c.image != nil {
		for i, flag := range flags {
			*flag = bits>>i&1 != 0
		}
	}
}

// list codes how many items there are, and returns them.
func list[T any](c *coder, items *[]T) []T {
	n := len(*items)
	if number(c, &n); c.image != nil {
		*items = slices.Grow((*items)[:0], n)[:n]
	}
	return *items
}

func (c *coder) bytes(bytes *[]byte) {
	size := len(*bytes)
	if number(c, &size); c.image == nil {
		c.data = append(c.data, *bytes...)
	} else {
		*bytes, c.at = c.data[c.at:][:size], c.at+size
	}
}

func (c *coder) text(text *string) {
	bytes := []byte(*text)
	if c.bytes(&bytes); c.image != nil {
		*text = string(bytes)
	}
}

// index codes one that may be nowhere.
func (c *coder) index(index *int) {
	n := *index - nowhere
	number(c, &n)
	*index = n + nowhere
}

// code keeps only where some of the file's bytes are, by their distance from the last.
func (c *coder) code(address *uint64, bytes *[]byte) {
	step, size := *address-c.address, len(*bytes)
	number(c, &step)
	number(c, &size)
	if c.address += step; c.image != nil {
		*address, *bytes = c.address, c.image.Bytes(c.address)[:size]
	}
}

func (c *coder) function(f *Function) {
	number(c, &f.Address)
	for i := range list(c, &f.Names) {
		c.text(&f.Names[i])
	}
}

func (c *coder) plan(p *Plan) {
	number(c, &p.low)
	number(c, &p.high)
	number(c, &p.Summary.Patched)
	number(c, &p.Summary.Inexact)
	reasons := slices.Sorted(maps.Keys(p.Summary.LeftAlone))
	for _, reason := range list(c, &reasons) {
		c.text((*string)(&reason))
		functions := p.Summary.LeftAlone[reason]
		for i := range list(c, &functions) {
			c.function(&functions[i])
		}
		p.Summary.LeftAlone[reason] = functions
	}
	for i := range list(c, &p.stubs) {
		s := &p.stubs[i]
		c.function(&s.Function)
		c.flags(&s.records, &s.inexact)
		number(c, &s.lender)
		for _, n := range [...]*int{&s.size.points, &s.size.code, &s.size.frames, &s.size.doors} {
			number(c, n)
		}
		c.bytes(&s.data)
		c.bytes(&s.packed)
	}
}

// unpack reads a stub's contents into spare ones.
func (p *Plan) unpack(s *stub, into *contents) {
	(&coder{data: s.packed, image: p.image}).contents(s.Address, into)
	into.points[0].data = s.data
}

// contents leaves out the data of the function's own point, which the stub has.
func (c *coder) contents(function uint64, s *contents) {
	c.address = function
	for i := range list(c, &s.moves) {
		c.move(&s.moves[i])
	}
	for i := range list(c, &s.points) {
		p := &s.points[i]
		number(c, &p.function)
		number(c, &p.from)
		number(c, &p.slot)
		if c.flags(&p.inexact, &p.imported); i > 0 {
			c.bytes(&p.data)
		}
	}
	c.address = function
	for i := range list(c, &s.doors) {
		d := &s.doors[i]
		c.code(&d.Address, &d.Bytes)
		c.index(&d.move)
		number(c, &d.island)
	}
}

func (c *coder) move(m *move) {
	isPlain := m.Flow == cpu.Next && m.Use == cpu.NoAddress
	c.code(&m.Address, &m.code)
	if c.flags(&m.goesOn, &isPlain); c.image != nil && isPlain {
		m.Outline = cpu.Outline{Address: m.Address, Size: uint8(len(m.code))}
	} else if c.image != nil {
		m.Outline = c.image.Arch.Tracing.Patching.Outline(m.code, m.Address)
	}
	c.index(&m.target)
	number(c, &m.start)
	number(c, &m.inner)
	for i := range list(c, &m.probes) {
		p := &m.probes[i]
		number(c, &p.hook)
		number(c, &p.point)
		c.flags(&p.toLibrary)
	}
}
