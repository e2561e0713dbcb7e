// Package symbols tests names and lines end to end, on real compilers' output, against LLVM and GNU binutils.
package symbols

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/testbed"
)

func TestMain(m *testing.M) {
	os.Setenv("BACKTRAIL_CACHE", "off")
	os.Setenv("DEBUGINFOD_URLS", "")
	m.Run()
}

func TestScripts(t *testing.T) { testbed.Scripts(t) }

func fixture(name string) string { return testbed.Root("test", "symbols", "testdata", name) }

// shell runs a script in a new folder, with $SOURCES set to the C fixture's files, and returns the folder.
func shell(t *testing.T, script string, tools ...string) string {
	t.Helper()
	testbed.Need(t, append(tools, strings.Fields(script)[0])...)
	dir := t.TempDir()
	testbed.Command{
		Args: []string{"sh", "-ec", script}, Dir: dir,
		Env: []string{"SOURCES=" + fixture("chain.c") + " " + fixture("other.c"), "DATA=" + fixture("")},
	}.Output(t)
	return dir
}

func open(t *testing.T, elements ...string) *module.Image {
	t.Helper()
	finder, err := locate.NewFinder(t.Context(), locate.Options{Files: []string{filepath.Join(elements...)}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { finder.Close() })
	return finder.Given()[0]
}

// codeAddresses returns every address of the functions, but for the start-up code and the one that may be discarded.
func codeAddresses(table *symbol.Table) (addresses []uint64) {
	for s := range table.All() {
		if !s.Data && s.Name != "unused" && !strings.HasSuffix(s.Name, symbol.PLTSuffix) && len(table.Lookup(s.Address, nil)) > 0 {
			for offset := range s.Size {
				addresses = append(addresses, s.Address+offset)
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// functionsOf returns the name of every function that the image has code of, inlined or not.
func functionsOf(table *symbol.Table) map[string]bool {
	functions := map[string]bool{}
	for _, address := range codeAddresses(table) {
		for _, frame := range table.Lookup(address, nil) {
			functions[frame.Function] = true
		}
	}
	return functions
}

func entryOf(t *testing.T, table *symbol.Table, name string) uint64 {
	t.Helper()
	found := table.Named(name)
	if len(found) == 0 {
		t.Fatalf("there is no symbol %s", name)
	}
	return found[0].Address
}
