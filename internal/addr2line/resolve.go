package addr2line

import (
	"cmp"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/terminal"
)

// resolveAll looks the questions up in order of address, so that each finds what it needs in the CPU's cache.
func (t *Translator) resolveAll(questions []question) {
	b := &t.batch
	if b.sort(questions); len(b.addresses) > 1 {
		t.table.Prepare(b.addresses)
	}
	size, chunks := chunking(len(b.addresses))
	b.chunkSize, b.links, b.ends = size, resized(b.links, chunks), resized(b.ends, len(b.addresses))
	parallel.For(chunks, func(chunk int) {
		r, _ := t.resolvers.Get().(*resolver)
		if r == nil {
			r = &resolver{Translator: t, sweep: t.table.NewSweep()}
		}
		defer t.resolvers.Put(r)
		r.links = r.links[:0]
		for rank := chunk * size; rank < min((chunk+1)*size, len(b.addresses)); rank++ {
			r.resolve(b.addresses[rank])
			b.ends[rank] = int32(len(r.links))
		}
		b.links[chunk] = append(b.links[chunk][:0], r.links...)
		// A sweep over a large batch would otherwise end with the whole file resident.
		if chunk%chunksPerRelease == chunksPerRelease-1 {
			t.image.Forget()
		}
	})
}

// resolver looks up one core's addresses.
type resolver struct {
	*Translator
	sweep *symbol.Sweep
	chain []symbol.Frame
	links []link
	// Neighbouring addresses share most of their chains, so each depth keeps its last texts.
	functions, files [32]struct{ raw, shown string }
}

func (r *resolver) resolve(address uint64) {
	chain := r.lookup(address)
	shown := len(chain)
	if !r.Inlines {
		shown = min(shown, 1)
	}
	for i := range chain[:shown] {
		f, depth := &chain[i], (len(chain)-1-i)%len(r.files)
		function, file := &r.functions[depth], &r.files[depth]
		if raw := cmp.Or(f.Function, f.Linkage); r.Functions && (raw != function.raw || function.shown == "") {
			function.raw, function.shown = raw, r.text(r.function(f))
		}
		if f.File != file.raw || file.shown == "" {
			file.raw, file.shown = f.File, r.text(r.path(f.File))
		}
		// GNU repeats the innermost discriminator on every line.
		r.links = append(r.links, link{function.shown, file.shown, uint32(f.Line), uint32(chain[0].Discriminator)})
	}
}

func (r *resolver) lookup(address uint64) []symbol.Frame {
	r.chain = r.sweep.LookupLinkage(address, r.chain[:0])
	if len(r.chain) != 1 || r.chain[0].File != "" {
		return r.chain
	}
	only := &r.chain[0]
	s, _ := r.table.At(address)
	if strings.HasSuffix(s.Name, symbol.PLTSuffix) {
		// Programs that drive addr2line name stubs themselves, and expect no answer.
		return nil
	}
	if only.File, only.Line = r.table.Declaration(s); only.File == "" {
		only.File = cmp.Or(only.Object, s.Source)
	}
	return r.chain
}

func (r *resolver) function(f *symbol.Frame) string {
	switch {
	case f.Linkage == "", r.Demangle && f.Function != "":
		return f.Function
	case r.Demangle:
		return r.table.DemangleExactly(f.Linkage)
	}
	return f.Linkage
}

func (r *resolver) path(path string) string {
	if r.Path != nil {
		path = r.Path(path)
	}
	if r.Basenames {
		return names.Base(path)
	}
	return path
}

// text makes a name from the binary safe. A program gets its very bytes, unless they would break the lines.
func (r *resolver) text(name string) string {
	if r.Terminal || hasControl(name) {
		name = terminal.Clean(name)
	}
	return cmp.Or(name, "??")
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
