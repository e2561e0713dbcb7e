package symbols

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/testbed"
)

func TestAPDBTellsWhichFunctionsWereFolded(t *testing.T) {
	testbed.Need(t, "clang-19", "lld-link-19")
	dir := t.TempDir()
	testbed.Write(t, filepath.Join(dir, "folded.c"), `
__declspec(noinline) int width(int *w) { return *w * 7; }
__declspec(noinline) int height(int *h) { return *h * 7; }
int *volatile some;
int main(void) { return width(some) + height(some); }
`)
	const script = `clang-19 --target=x86_64-pc-windows-msvc -O2 -g -gcodeview -ffunction-sections -c folded.c -o folded.obj &&
		lld-link-19 /debug /opt:icf /entry:main /nodefaultlib /subsystem:console folded.obj /out:folded.exe`
	testbed.Command{Args: []string{"sh", "-c", script}, Dir: dir}.Output(t)
	table := open(t, dir, "folded.exe").Symbols()
	for function, want := range map[string][]string{"height": {"height", "width"}, "main": {"main"}} {
		address := entryOf(t, table, function)
		frame := table.LookupUnfolded(address, symbol.Caller{})[0]
		got := []string{frame.Function}
		if frame.Caveat != nil {
			got = append(got, frame.Caveat.SameCode...)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s may be %q", function, got)
		}
	}
}
