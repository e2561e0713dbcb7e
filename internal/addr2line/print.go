package addr2line

import (
	"cmp"
	"strconv"
)

// printer gathers one core's answers.
type printer struct {
	*Translator
	text  []byte
	links []link
}

// print makes the text of the answers to some of the batch's questions.
func (p *printer) print(questions []question, first, end int) {
	// The answers lie all over memory. A loop that only copies them waits for many at once.
	p.text, p.links = p.text[:0], p.links[:0]
	for i := first; i < end; i++ {
		p.links = append(p.links, p.batch.answer(i)...)
	}
	for i, links := first, p.links; i < end; i++ {
		length := len(p.batch.answer(i))
		p.answer(questions[i], links[:length])
		links = links[length:]
	}
}

func (p *printer) add(text string) { p.text = append(p.text, text...) }

// either adds the separator of the plain form, or that of -p.
func (p *printer) either(plain, pretty string) {
	if p.Pretty {
		plain = pretty
	}
	p.add(plain)
}

func (p *printer) answer(q question, chain []link) {
	if p.Addresses {
		p.add("0x")
		for shift := 8*cmp.Or(p.image.PointerSize, 8) - 4; shift >= 0; shift -= 4 {
			p.text = append(p.text, "0123456789abcdef"[q.shown>>shift&15])
		}
		p.either("\n", ": ")
	}
	if len(chain) == 0 {
		if p.Functions {
			p.either("??\n", "?? ")
		}
		p.add("??:0\n")
	}
	for i := range chain {
		if i > 0 {
			p.either("", " (inlined by) ")
		}
		p.link(&chain[i])
	}
}

func (p *printer) link(l *link) {
	if p.Functions {
		p.add(l.function)
		p.either("\n", " at ")
	}
	if p.add(l.file); l.line == 0 {
		p.add(":?\n")
		return
	}
	p.text = strconv.AppendUint(append(p.text, ':'), uint64(l.line), 10)
	if l.discriminator != 0 {
		p.add(" (discriminator ")
		p.text = append(strconv.AppendUint(p.text, uint64(l.discriminator), 10), ')')
	}
	p.add("\n")
}
