package symbols

import (
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/testbed"
)

// manyFunctions is a program whose debug sections take several steps to inflate.
func manyFunctions() string {
	var source strings.Builder
	source.WriteString("volatile int sink;\nstatic inline void put(int n) { sink = n; }\nint main(void) { return 0; }\n")
	for i := range 600 {
		fmt.Fprintf(&source, "void function%d(int n) {\nput(n + %d);\nsink++;\n}\n", i, i)
	}
	return source.String()
}

func TestAFlippedBitInACompressedSectionGivesNoWrongAnswer(t *testing.T) {
	const mini = "objcopy -g app mini; xz mini; objcopy -S --add-section .gnu_debugdata=mini.xz app"
	for name, c := range map[string]struct{ script, damaged string }{
		"zlib":          {"objcopy --compress-debug-sections=zlib app", "app"},
		"zdebug":        {"objcopy --compress-debug-sections=zlib-gnu app", "app"},
		"debuglink":     {"objcopy --only-keep-debug --compress-debug-sections app d; objcopy -g --add-gnu-debuglink=d app", "d"},
		"gnu_debugdata": {mini, "app"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := testbed.Write(t, filepath.Join(t.TempDir(), "many.c"), manyFunctions())
			// With no folder's name in the file, each run flips the same bits.
			dir := shell(t, "gcc -g -O1 -ffile-prefix-map=$PWD=/src -xc - <"+source+" -o app; cp app plain; "+c.script, "xz")
			plain, path := open(t, dir, "plain").Symbols(), filepath.Join(dir, c.damaged)
			addresses := codeAddresses(plain)[:400]
			good := chainsAt(open(t, dir, "app").Symbols(), addresses)
			data, random, noticed := testbed.Read(t, path), rand.New(rand.NewPCG(1, 2)), 0
			for _, section := range compressedIn(t, path) {
				for range 8 {
					flipped, at := slices.Clone(data), section.Offset+random.Uint64N(section.FileSize)
					flipped[at] ^= 1 << random.IntN(8)
					testbed.Write(t, path, flipped)
					table := open(t, dir, "app").Symbols()
					for i, chain := range chainsAt(table, addresses) {
						s, _ := plain.At(addresses[i])
						onlyNamed := len(chain) == 0 || slices.Equal(chain, []symbol.Frame{{Function: s.Name, Linkage: s.Name}})
						if !slices.Equal(chain, good[i]) && (!onlyNamed || len(table.Problems()) == 0) {
							t.Fatalf("with a bit flipped at %#x in %s, %#x is %+v, with the problems %v", at, section.Name, addresses[i], chain, table.Problems())
						}
					}
					noticed += len(table.Problems())
				}
			}
			if noticed == 0 {
				t.Error("no damage was noticed")
			}
		})
	}
}

func chainsAt(table *symbol.Table, addresses []uint64) (chains [][]symbol.Frame) {
	table.Prepare(addresses)
	for _, address := range addresses {
		chains = append(chains, table.Lookup(address, nil))
	}
	return chains
}

func compressedIn(t *testing.T, path string) []*elf.Section {
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return slices.DeleteFunc(file.Sections, func(s *elf.Section) bool {
		return s.Flags&elf.SHF_COMPRESSED == 0 && !strings.HasPrefix(s.Name, ".zdebug") && s.Name != ".gnu_debugdata"
	})
}

func TestNothingDamagedGoesIntoAnIndex(t *testing.T) {
	t.Parallel()
	testbed.Need(t, testbed.Python)
	path := filepath.Join(shell(t, "objcopy --only-keep-debug --compress-debug-sections "+testbed.Python+" app"), "app")
	addresses := testbed.AddressLines(testbed.RandomAddresses(t, path, 100))
	sections, data := compressedIn(t, path), testbed.Read(t, path)
	lines := sections[slices.IndexFunc(sections, func(s *elf.Section) bool { return s.Name == ".debug_line" })]
	data[lines.Offset+lines.FileSize-1] ^= 1
	testbed.Write(t, path, data)

	build, ask := testbed.Backtrail(t, "cache", "build", path), testbed.Backtrail(t, "addr2line", "-e", path)
	build.Env = []string{"BACKTRAIL_CACHE=" + t.TempDir()}
	build.Output(t)
	ask.Env, ask.Stdin = build.Env, addresses
	if result := ask.Run(t); regexp.MustCompile(`:[1-9]`).MatchString(result.Stdout) || !strings.Contains(result.Stderr, "its checksum is wrong") {
		t.Errorf("the answers are\n%s%s", result.Stdout, result.Stderr)
	}
}
