package minidump

import (
	"testing"
	"unicode/utf16"

	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/format/minidump/dumptest"
	"github.com/backtrail/backtrail/internal/snapshot"
)

func windowsDump(e minidump.Exception) *dumptest.Builder {
	b := dumptest.New(minidump.X86, minidump.WindowsNT)
	e.Thread, e.Context = 7, x86Context(0x40_1000, 0x19_0000)
	b.Stream(threadList, uint32(1), b.Thread(7, 0, e.Context))
	b.Exception(e)
	return b
}

func TestBreakpadsInventedExceptions(t *testing.T) {
	const noncontinuable, invalidParameter = 0xc0000025, 0xc000000d
	check := func(code, kind uint32, expression, function string) *snapshot.FailedCheck {
		var texts [3][128]uint16
		copy(texts[0][:], utf16.Encode([]rune(expression+"\x00stale")))
		copy(texts[1][:], utf16.Encode([]rune(function)))
		b := windowsDump(minidump.Exception{Code: code, Parameters: []uint64{1, 2, 3}})
		b.Stream(minidump.BreakpadAssertion, texts, uint32(12), kind)
		return mustRead(t, b).Fault.Check
	}
	expect(t, check(noncontinuable, 2, "", ""), &snapshot.FailedCheck{PureCall: true})
	expect(t, check(invalidParameter, 1, "größe > 0", "fread"), &snapshot.FailedCheck{InvalidParameter: true, Condition: "größe > 0", Function: "fread"})
	expect(t, mustRead(t, windowsDump(minidump.Exception{Code: noncontinuable})).Fault == nil, true)
	expect(t, mustRead(t, windowsDump(minidump.Exception{Code: noncontinuable, Flags: 1})).Fault.Exception, uint32(noncontinuable))
}

func TestUnloadedModules(t *testing.T) {
	const unloadedList = 14
	b := windowsDump(minidump.Exception{Code: 0xc0000005})
	b.Stream(unloadedList, []uint32{12, 24, 1}, uint64(0x1000_0000), []uint32{0x5000, 0, 0, b.String("plugin.dll")})
	s := mustRead(t, b)
	expect(t, []string{s.UnloadedAt(0x1000_4fff), s.UnloadedAt(0x1000_5000)}, []string{"plugin.dll", ""})
}
