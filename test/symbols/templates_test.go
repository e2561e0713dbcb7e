package symbols

import (
	stddwarf "debug/dwarf"
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/testbed"
)

// classNames returns the name of every class that a file describes or declares.
func classNames(data *dwarf.Data) map[string]bool {
	names := map[string]bool{}
	for unit := range data.Units() {
		unit.Root().Walk(func(e dwarf.Entry, _ int) bool {
			if e.Tag() == stddwarf.TagStructType || e.Tag() == stddwarf.TagClassType {
				names[debuginfo.TypeName(e)] = true
			}
			return true
		})
	}
	return names
}

func TestClangsSmallerDebugInfoSaysTheSame(t *testing.T) {
	t.Parallel()
	const build = "clang++-19 -std=c++17 -g -O1 -w $DATA/templates.cpp "
	dir := shell(t, build+"-o plain; "+build+"-o app -gsimple-template-names -mllvm -minimize-addr-in-v5=Form", "/usr/include/nlohmann/json.hpp")
	table, plain := open(t, dir, "app").Symbols(), filepath.Join(dir, "plain")
	if count := differences(t, table, plain, testbed.RandomAddresses(t, plain, 3000)); count > 0 {
		t.Errorf("%d answers differ from LLVM's", count)
	}
	got, want := classNames(table.DWARF), classNames(open(t, plain).Symbols().DWARF)
	if len(want) < 300 {
		t.Fatalf("there are only %d classes", len(want))
	}
	for name := range want {
		if !got[name] {
			t.Errorf("no class is spelled %s", name)
		}
	}
}
