package patch

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/module"
)

// Bytes returns a plan that was made with no options, in a form that only this build of backtrail reads.
func (p *Plan) Bytes() []byte {
	var c coder
	c.plan(p)
	return c.data
}

// FromBytes returns the plan that Bytes was called on. The data must be undamaged, and the image the same.
func FromBytes(image *module.Image, data []byte) *Plan {
	p := &Plan{arch: image.Arch, image: image, Summary: Summary{LeftAlone: map[Reason][]Function{}}}
	(&coder{data, image}).plan(p)
	p.arrange()
	return p
}

// coder goes over a plan's fields. It reads them from data if it has an image, and else appends them there.
type coder struct {
	data  []byte
	image *module.Image
}

func number[N ~int | ~int32 | ~uint8 | ~uint32 | ~uint64](c *coder, n *N) {
	if c.image == nil {
		c.data = binary.AppendVarint(c.data, int64(*n))
		return
	}
	value, size := binary.Varint(c.data)
	*n, c.data = N(value), c.data[size:]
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

func list[T any](c *coder, items *[]T, each func(*T)) {
	n := len(*items)
	if number(c, &n); c.image != nil {
		*items = slices.Grow((*items)[:0], n)[:n]
	}
	for i := range *items {
		each(&(*items)[i])
	}
}

func (c *coder) bytes(bytes *[]byte) {
	size := len(*bytes)
	if number(c, &size); c.image == nil {
		c.data = append(c.data, *bytes...)
	} else {
		*bytes, c.data = c.data[:size], c.data[size:]
	}
}

func (c *coder) text(text *string) {
	bytes := []byte(*text)
	c.bytes(&bytes)
	*text = string(bytes)
}

// code keeps only where some of the file's bytes are.
func (c *coder) code(address *uint64, bytes *[]byte) {
	size := len(*bytes)
	number(c, address)
	if number(c, &size); c.image != nil {
		*bytes = c.image.Bytes(*address)[:size]
	}
}

func (c *coder) plan(p *Plan) {
	number(c, &p.low)
	number(c, &p.high)
	number(c, &p.Summary.Patched)
	number(c, &p.Summary.Inexact)
	reasons := slices.Sorted(maps.Keys(p.Summary.LeftAlone))
	list(c, &reasons, func(reason *Reason) {
		c.text((*string)(reason))
		functions := p.Summary.LeftAlone[*reason]
		list(c, &functions, func(f *Function) {
			number(c, &f.Address)
			list(c, &f.Names, c.text)
		})
		p.Summary.LeftAlone[*reason] = functions
	})
	list(c, &p.stubs, func(s **stub) {
		if *s == nil {
			*s = new(stub)
		}
		c.stub(*s)
	})
}

// stub leaves the bulk of one unread until it is linked. Holding all of them at once would double the time to start.
func (c *coder) stub(s *stub) {
	number(c, &s.function)
	c.flags(&s.records, &s.inexact)
	for _, n := range [...]*int{&s.size.points, &s.size.code, &s.size.frames, &s.size.doors} {
		number(c, n)
	}
	if c.image != nil {
		c.bytes(&s.stored)
		return
	}
	var own coder
	own.contents(s)
	c.bytes(&own.data)
}

// whole returns a stub with its contents. If those are stored, it reads them into a spare one.
func (p *Plan) whole(s, spare *stub) *stub {
	if s.stored == nil {
		return s
	}
	spare.function, spare.offset = s.function, s.offset
	(&coder{s.stored, p.image}).contents(spare)
	return spare
}

func (c *coder) contents(s *stub) {
	list(c, &s.moves, c.move)
	list(c, &s.points, func(p *point) {
		number(c, &p.function)
		number(c, &p.from)
		number(c, &p.offset)
		c.flags(&p.inexact)
	})
	list(c, &s.doors, func(d *door) {
		c.code(&d.Address, &d.Bytes)
		number(c, &d.move)
		number(c, &d.island)
	})
}

func (c *coder) move(m *move) {
	if c.code(&m.Address, &m.code); c.image != nil {
		m.Outline = c.image.Arch.Tracing.Patching.Outline(m.code, m.Address)
	}
	for _, n := range [...]*int{&m.target, &m.start, &m.inner} {
		number(c, n)
	}
	c.flags(&m.goesOn)
	list(c, &m.probes, func(p *probe) {
		number(c, &p.hook)
		number(c, &p.point)
	})
}
