package symbols

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/testbed"
)

// smallFiles are a few kilobytes each, so that a change to one is likely to hit something that is read.
func smallFiles(f testing.TB) (files [][]byte) {
	const library = "-shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"
	for _, flags := range []string{library, library + " -gdwarf-4", library + " -gz", "-c"} {
		// With no folder's name in a file, a seed does the same damage in every checkout.
		all := append(strings.Fields(flags), "-g", "-O2", "-ffile-prefix-map="+testbed.Root()+"=/src")
		files = append(files, testbed.Read(f, testbed.GCC.Build(f, fixture("other.c"), all...)))
	}
	return files
}

// exercise asks a table every kind of question about some addresses.
func exercise(table *symbol.Table, addresses []uint64) {
	table.Prepare(addresses)
	for _, address := range addresses {
		table.Lookup(address, nil)
		table.TailCalls(address)
		table.Scope(address, debuginfo.WholeFrame)
	}
	if table.DWARF != nil {
		table.BuildIndex()
		table.CodeOfLines(func(string) bool { return true }, 1)
		table.Instances("", func(string) bool { return true })
		table.Declaration(symbol.Symbol{Data: true})
	}
}

func FuzzELF(f *testing.F) {
	for _, file := range smallFiles(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, data []byte) { readAll(t, data) })
}

// readAll returns how many functions the file still has DWARF for.
func readAll(t *testing.T, data []byte) (described int) {
	finder, _ := locate.NewFinder(t.Context(), locate.Options{})
	defer finder.Close()
	image, err := finder.FromBytes("fuzz", data)
	if err != nil || image.Format != module.ELF {
		return 0
	}
	var addresses []uint64
	for s := range image.Symbols().All() {
		addresses = append(addresses, s.Address+s.Size/2)
		if _, ok := image.Symbols().Entry(s.Address); ok {
			described++
		}
	}
	exercise(image.Symbols(), addresses)
	return described
}

func TestDamageCostsAnswersAndNothingElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, file := range smallFiles(t) {
		const rounds = 1500
		survived := 0
		for range rounds {
			damaged := slices.Clone(file)
			for range 1 + random.IntN(6) {
				damaged[random.IntN(len(damaged))] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
			}
			survived += min(readAll(t, damaged), 1)
		}
		if survived < rounds/4 {
			t.Errorf("only %d of %d slightly damaged files still gave an answer", survived, rounds)
		}
	}
}

func FuzzDWARF(f *testing.F) {
	names := []string{".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists", ".debug_loclists"}
	for _, data := range smallFiles(f)[:2] {
		file, _ := elf.Parse(data)
		var sections [][]byte
		for _, name := range names {
			contents, _ := file.Section(name).Data()
			sections = append(sections, contents)
		}
		f.Add(sections[0], sections[1], sections[2], sections[3], sections[4])
	}
	f.Fuzz(func(_ *testing.T, info, abbrev, line, ranges, locations []byte) {
		sections := map[string]dwarf.Bytes{
			names[0]: info, names[1]: abbrev, names[2]: line, names[3]: ranges, names[4]: locations,
			".debug_ranges": ranges, ".debug_loc": locations, ".debug_addr": ranges, ".debug_str": locations, ".debug_cu_index": ranges,
		}
		file := func(name string) dwarf.Section { return sections[strings.TrimSuffix(name, ".dwo")] }
		table := &symbol.Table{Kind: symbol.DWARF}
		table.AddDWARF(dwarf.New(dwarf.Config{Sections: file, Package: func() dwarf.Sections { return file }}))
		var addresses []uint64
		for _, code := range table.DWARF.Code() {
			addresses = append(addresses, code.Unit.Boundaries()...)
		}
		exercise(table, addresses)
	})
}
