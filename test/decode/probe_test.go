package decode

import (
	"debug/elf"
	"fmt"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

const probeSource = "testdata/probe.c"

// probe is one real crash, from which traces of any shape are written.
type probe struct {
	path       string
	bias, base uint64
	// handler and callers hold return addresses, and fault is exact.
	handler, trampoline, fault uint64
	callers                    []uint64
	maps                       string
	symbols                    []elf.Symbol
}

func runProbe(t *testing.T, flags ...string) probe {
	t.Helper()
	p := probe{path: testbed.GCC.Build(t, probeSource, append([]string{"-g"}, flags...)...)}
	var facts string
	facts, p.maps, _ = strings.Cut(testbed.Output(t, p.path), "maps\n")
	p.callers = make([]uint64, 3)
	if _, err := fmt.Sscan(facts, &p.bias, &p.handler, &p.trampoline, &p.fault, &p.callers[0], &p.callers[1], &p.callers[2]); err != nil {
		t.Fatal(err)
	}
	p.bias &^= 1 // set so that zero is not printed as "(nil)"
	file, err := elf.Open(p.path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	p.base = p.bias + file.Progs[0].Vaddr - file.Progs[0].Off
	if p.symbols, err = file.Symbols(); err != nil {
		t.Fatal(err)
	}
	return p
}

// frame is what a shape may print of an address.
type frame struct {
	number                        int
	address, offset, inside, size uint64
	function                      string
}

func (p probe) frame(number int, address uint64) frame {
	f := frame{number: number, address: address, offset: address - p.bias}
	for _, s := range p.symbols {
		if f.offset-s.Value < s.Size {
			f.function, f.inside, f.size = s.Name, f.offset-s.Value, s.Size
		}
	}
	return f
}

// write expands a template once for each address. OFF is the virtual address, and RVA counts from the program's BASE.
func (p probe) write(template string, addresses ...uint64) string {
	var log strings.Builder
	for i, address := range addresses {
		f := p.frame(i, address)
		log.WriteString(strings.NewReplacer(
			"FUNC", f.function, "INTO", fmt.Sprintf("%x", f.inside), "DEC", fmt.Sprint(f.inside), "{N}", fmt.Sprint(i),
			"{ADDR16}", fmt.Sprintf("%016x", f.address), "BASE", fmt.Sprintf("%x", p.base), "RVA", fmt.Sprintf("%x", f.address-p.base), "SIZE", fmt.Sprintf("%x", f.size),
			"ADDR", fmt.Sprintf("%x", f.address), "{OFF16}", fmt.Sprintf("%016x", f.offset), "OFF", fmt.Sprintf("%x", f.offset), "PATH", p.path,
		).Replace(template) + "\n")
	}
	return log.String()
}

// stepped returns the faulting pc and the callers as a sanitizer prints them.
func (p probe) stepped() []uint64 {
	return []uint64{p.fault, p.callers[0] - 1, p.callers[1] - 1, p.callers[2] - 1}
}

func (p probe) withFault() []uint64 { return append([]uint64{p.fault}, p.callers...) }

// codeMapping returns the mapping that holds the faulting pc.
func (p probe) codeMapping() (start, size, fileOffset uint64) {
	for line := range strings.Lines(p.maps) {
		var end uint64
		if n, _ := fmt.Sscanf(line, "%x-%x r-xp %x", &start, &end, &fileOffset); n == 3 && start <= p.fault && p.fault < end {
			return start, end - start, fileOffset
		}
	}
	return 0, 0, 0
}
