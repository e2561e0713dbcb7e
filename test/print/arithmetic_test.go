package print

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

var integerTypes = []string{
	"char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long", "unsigned long", "long long", "unsigned long long", "_Bool",
}

// randomInteger writes an expression whose value C defines, given -fwrapv.
func randomInteger(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	if depth == 0 {
		return pick(fmt.Sprint("v", r.IntN(len(integerTypes))), fmt.Sprint("v", r.IntN(len(integerTypes))), "bits.narrow", "bits.negative",
			pick("1", "3u", "2147483648", "0x80000000", "0xffffffffffffffff", "017", "5l", "7ull", "4294967295"))
	}
	a, b := randomInteger(r, depth-1), randomInteger(r, r.IntN(depth))
	return pick(
		a+pick(" + ", " - ", " * ", " & ", " | ", " ^ ")+b, "("+a+pick(" + ", " - ", " * ")+b+")",
		"("+a+pick(" < ", " <= ", " > ", " >= ", " == ", " != ", " && ", " || ")+b+")",
		"("+a+")"+pick(" / ", " % ")+"(("+b+") & 0x7f | 2)", "(("+a+")"+pick(" << ", " >> ")+fmt.Sprint(r.IntN(31))+")",
		pick("-", "~", "!", "+")+"("+a+")", "("+pick(integerTypes...)+")("+a+")",
		"(("+a+") * "+pick("0.5", "1.25f")+" < ("+b+"))",
	)
}

// TestArithmeticIsTheCompilers has the program work out each expression, and keep it in a variable of the expression's own type.
func TestArithmeticIsTheCompilers(t *testing.T) {
	eachBuild(t, []build{{testbed.GCC, ""}, {testbed.Thumb2, ""}, {testbed.MIPS, ""}}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		r := rand.New(rand.NewPCG(1, 2))
		var globals, body strings.Builder
		var asked []string
		globals.WriteString("struct { unsigned narrow : 5; int negative : 7; } bits = {30, -9};\n")
		for i, name := range integerTypes {
			fmt.Fprintf(&globals, "%s v%d = %#x;\n", name, i, r.Uint64()|0x8000000080008080)
		}
		for i := range 400 {
			e := "+(" + randomInteger(r, 1+i%3) + ")"
			fmt.Fprintf(&globals, "__typeof__(%s) r%d;\n", e, i)
			fmt.Fprintf(&body, "r%d = %s;\n", i, e)
			asked = append(asked, "-p", e, "-p", fmt.Sprint("r", i), "-p", fmt.Sprintf("sizeof(%s) == sizeof r%d", e, i))
		}
		source := testbed.Write(t, filepath.Join(t.TempDir(), "sums.c"), globals.String()+"int main(void) {\n"+body.String()+"__builtin_trap(); }\n")
		values := reports.OfCore(t, toolchain, toolchain.Core(t, toolchain.Build(t, source, append(flags, "-w", "-fwrapv")...)), asked...).Values
		for i := 0; i < len(asked)/2; i += 3 {
			if got, want := answerOf(values[i]), values[i+1].Value; got != want || values[i+2].Value != "1" {
				t.Errorf("%s: got %s of type %s, want %s of type %s", values[i].Expression, got, values[i].Type, want, values[i+1].Type)
			}
		}
	})
}
