package addr2line

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/terminal"
)

// printer gathers one core's answers.
type printer struct {
	*Translator
	text  []byte
	chain []symbol.Frame
}

func (p *printer) add(text string) { p.text = append(p.text, text...) }

// either adds the separator of the plain form, or that of -p.
func (p *printer) either(plain, pretty string) {
	if p.Pretty {
		plain = pretty
	}
	p.add(plain)
}

// name adds text from the binary. A program gets its very bytes, unless they would break the lines.
func (p *printer) name(text string) {
	if p.Terminal || hasControl(text) {
		text = terminal.Clean(text)
	}
	p.add(text)
}

// hasControl tests eight bytes at a time for one below a space: C++ answers run to hundreds of megabytes.
func hasControl(text string) bool {
	const ones = 0x0101010101010101
	var below uint64
	for ; len(text) >= 8; text = text[8:] {
		word := uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
			uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
		below |= (word - ' '*ones) &^ word
	}
	for i := range len(text) {
		below |= (uint64(text[i]) - ' ') >> 8
	}
	return below&(0x80*ones) != 0
}

func (p *printer) answer(q question) {
	if p.Addresses {
		p.add("0x")
		for shift := 8*cmp.Or(p.image.PointerSize, 8) - 4; shift >= 0; shift -= 4 {
			p.text = append(p.text, "0123456789abcdef"[q.shown>>shift&15])
		}
		p.either("\n", ": ")
	}
	if p.lookup(q); len(p.chain) == 0 {
		if p.Functions {
			p.either("??\n", "?? ")
		}
		p.add("??:0\n")
		return
	}
	for i := range p.chain {
		if i > 0 {
			p.either("", " (inlined by) ")
		}
		// GNU repeats the innermost discriminator on every line.
		if p.frame(&p.chain[i], p.chain[0].Discriminator); !p.Inlines {
			break
		}
	}
}

func (p *printer) lookup(q question) {
	if p.chain = p.chain[:0]; !q.placed {
		return
	}
	p.chain = p.table.LookupLinkage(q.address, p.chain)
	if len(p.chain) != 1 || p.chain[0].File != "" {
		return
	}
	only := &p.chain[0]
	s, _ := p.table.At(q.address)
	if strings.HasSuffix(s.Name, symbol.PLTSuffix) {
		// Programs that drive addr2line name stubs themselves, and expect no answer.
		p.chain = p.chain[:0]
	} else if only.File, only.Line = p.table.Declaration(s); only.File == "" {
		only.File = cmp.Or(only.Object, s.Source)
	}
}

func (p *printer) frame(f *symbol.Frame, discriminator int) {
	if p.Functions {
		p.name(cmp.Or(p.function(f), "??"))
		p.either("\n", " at ")
	}
	path := f.File
	if p.Path != nil {
		path = p.Path(path)
	}
	if p.Basenames {
		path = module.BaseName(path)
	}
	p.name(cmp.Or(path, "??"))
	if f.Line == 0 {
		p.add(":?\n")
		return
	}
	p.text = strconv.AppendInt(append(p.text, ':'), int64(f.Line), 10)
	if discriminator != 0 {
		p.add(" (discriminator ")
		p.text = append(strconv.AppendInt(p.text, int64(discriminator), 10), ')')
	}
	p.add("\n")
}

func (p *printer) function(f *symbol.Frame) string {
	switch {
	case f.Linkage == "", p.Demangle && f.Function != "":
		return f.Function
	case p.Demangle:
		return p.table.DemangleExactly(f.Linkage)
	}
	return f.Linkage
}
