package diagnose

import (
	"cmp"
	"encoding/binary"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/diagnose/culprit"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// The process that the tests build has these, and no module.
const (
	code      = 0x7f00_0000_0000
	constants = 0x7f00_0001_0000
	hole      = 0x7f00_0002_0000
	file      = 0x7f00_0003_0000
	stack     = 0x7f00_0010_0000 // two pages, above a guard
	sp        = stack + 0x1000
	page      = 0x1000
)

// Some instructions of x86-64, and the register that they go through.
const (
	load, store, loadVector = "\x8b\x00", "\x89\x00", "\x0f\x28\x00"
	push, ret, callRAX      = "\x50", "\xc3", "\xff\xd0"
	nop, ud2, int3, hlt     = "\x90", "\x0f\x0b", "\xcc", "\xf4"

	rax cpu.Register = 0
)

// process is a snapshot in the making, with a stack of one frame that has stopped at an instruction.
type process struct {
	*snapshot.Snapshot
	stacks []unwind.Stack
	memory []byte
}

func newProcess(arch *cpu.Arch, instruction string) *process {
	thread := &snapshot.Thread{ID: 7}
	p := &process{memory: make([]byte, 2*page), stacks: []unwind.Stack{{Thread: thread, Frames: make([]unwind.Frame, 1)}}}
	p.Snapshot = &snapshot.Snapshot{
		Arch: arch, System: system.Linux, Process: 1, Threads: []*snapshot.Thread{thread},
		Memory: snapshot.NewBlocks([]snapshot.Block{{Address: code, Data: []byte(instruction)}, {Address: stack, Data: p.memory}}),
		Regions: []snapshot.Region{
			{Start: code, End: code + page, Readable: true, Executable: true},
			{Start: constants, End: constants + page, Readable: true},
			{Start: file, End: file + page, Readable: true, Path: "/srv/db"},
			{Start: stack - page, End: stack},
			{Start: stack, End: stack + 2*page, Readable: true, Writable: true},
		},
	}
	return p.with(arch.PC, code).with(arch.SP, sp)
}

func at(instruction string) *process { return newProcess(x86.AMD64, instruction) }

func (p *process) with(register cpu.Register, value uint64) *process {
	registers := &p.Threads[0].Registers
	registers.Put(register, value)
	p.stacks[0].Frames[0] = unwind.Frame{
		PC: p.Arch.Executing(registers), SP: registers.Value(p.Arch.SP), FoundBy: unwind.Context, State: &unwind.State{Registers: *registers},
	}
	return p
}

// holding puts words on the stack.
func (p *process) holding(address uint64, words ...uint64) *process {
	for i, word := range words {
		binary.LittleEndian.PutUint64(p.memory[address-stack+8*uint64(i):], word)
	}
	return p
}

func (p *process) calledFrom(callerSP uint64) *process {
	p.stacks[0].Frames = append(p.stacks[0].Frames, unwind.Frame{PC: cpu.Return(code), SP: callerSP, FoundBy: unwind.CFI, State: &unwind.State{}})
	return p
}

// returnedOver makes the frame one that has returned through the last of some words, which the walk took for damage.
func (p *process) returnedOver(words ...uint64) *process {
	target := words[len(words)-1]
	p.with(p.Arch.PC, target).holding(sp-8*uint64(len(words)), words...).calledFrom(sp + 64)
	p.stacks[0].Frames[0].Damage = &unwind.Damage{Start: sp - 8, End: sp, Limit: sp, Returned: true}
	return p.took(snapshot.SIGSEGV, snapshot.SegvMapErr, target)
}

func (p *process) took(signal, code int, address uint64) *process {
	p.Fault = snapshot.FaultFromSignal(7, signal, code, int(address), address)
	return p
}

func (p *process) raised(exception uint32, parameters ...uint64) *process {
	p.Fault = snapshot.FaultFromException(p.Arch, 7, exception, parameters)
	p.System, p.Fault.MayBePause = system.Windows, true
	return p
}

func (p *process) where(change func(*process)) *process {
	change(p)
	return p
}

func (p *process) diagnose() Diagnosis { return Of(p.Snapshot, p.stacks, anatomy.New(p.Snapshot)) }

func TestRules(t *testing.T) {
	const segv, bus, ill, kernel, text = snapshot.SIGSEGV, snapshot.SIGBUS, snapshot.SIGILL, snapshot.CodeKernel, 0x4141414141414141
	const autiasp, add, branched = "\xbf\x23\x03\xd5", "\x00\x04\x00\x91", 2 << 10
	noMap := func(p *process) { p.Regions = nil }
	for name, c := range map[string]struct {
		*process
		want Reason
	}{
		"no fault":               {at(load), Reason{}},
		"timeout":                {at(load).where(func(p *process) { p.Fault = &snapshot.Fault{Timeout: true} }), timedOut},
		"null":                   {at(load).with(rax, 8).took(segv, 1, 8), nullPointer},
		"null in generated code": {at(load).with(rax, 8).took(segv, 1, 8).where(noMap), nullPointer},
		"read-only":              {at(store).with(rax, constants).took(segv, 2, constants), readOnly},
		"non-canonical":          {at(load).with(rax, text).took(segv, kernel, 0), unmapped},
		"no si_code, at zero":    {at(load).with(rax, text).where(func(p *process) { p.Fault = &snapshot.Fault{Signal: segv, HasAddress: true} }), unmapped},
		"misaligned vector":      {at(loadVector).with(rax, sp+4).took(segv, kernel, 0), misaligned},
		"aligned vector":         {at(loadVector).with(rax, sp).holding(sp, 1).took(segv, kernel, 0), refusedSilently},
		"alignment check":        {at(load).with(rax, sp+1).took(bus, snapshot.BusAdrAln, 0), misaligned},
		"short file":             {at(load).with(rax, file).took(bus, snapshot.BusAdrErr, file), pastEndOfFile},
		"poisoned file page":     {at(load).with(rax, file).took(bus, snapshot.BusMCEErrAR, file), usedBadMemory},
		"poison found":           {at(nop).took(bus, snapshot.BusMCEErrAO, file), hasBadMemory},
		"protection key":         {at(store).with(rax, sp).took(segv, snapshot.SegvPKUErr, sp), wrongKey},
		"shadow stack":           {at(ret).took(segv, snapshot.SegvCPErr, 0), shadowMismatch},
		"no endbr":               {at(nop).took(segv, snapshot.SegvCPErr, 0), controlFlow},
		"tag, asynchronous":      {newProcess(arm64.Arch, add).took(segv, snapshot.SegvMTEAErr, 0), wrongTagBefore},
		"tag, synchronous":       {newProcess(arm64.Arch, add).took(segv, snapshot.SegvMTESErr, sp), wrongTag},
		"authentication":         {newProcess(arm64.Arch, autiasp).took(ill, snapshot.IllIllOpN, code), failedAuthentication},
		"no landing pad":         {newProcess(arm64.Arch, add).with(arm64.Arch.Flags, branched).took(ill, 1, code), missedLanding},
		"call of zeros":          {newProcess(arm64.Arch, "\x00\x00\x00\x00").with(arm64.Arch.Flags, branched).took(ill, 1, code), invalidInstruction},
		"trap":                   {at(ud2).took(ill, snapshot.IllIllOpN, code), trapInstruction},
		"another CPU's trap":     {at("\xff\xde").took(ill, snapshot.IllIllOpN, code), invalidInstruction},
		"halt":                   {at(hlt).took(segv, kernel, 0), privileged},
		"invalid call":           {at(callRAX).with(rax, text).took(segv, kernel, 0), jumpToInvalid},
		"jump to data":           {at(nop).with(x86.AMD64.PC, sp).took(segv, 2, sp), jumpToData},

		"overflow":             {at(push).with(x86.AMD64.SP, stack).took(segv, 2, stack-8), outOfStack},
		"guard in a mapping":   {at(push).calledFrom(sp+16).took(segv, 1, sp-8), outOfStack},
		"pointer into a guard": {at(store).with(rax, stack-8).took(segv, 2, stack-8), noAccess},
		"no room for a signal": {at(nop).with(x86.AMD64.SP, stack+64).took(segv, kernel, 0), noRoomForHandler},
		"freed stack":          {at(ret).with(x86.AMD64.SP, hole).took(segv, 1, hole), stackUnmapped},

		"overrun with text":    {at(nop).returnedOver(text, text, text), overranSomeBuffer},
		"overrun with a count": {at(nop).returnedOver(4, 5, 6), overranSomeBuffer},
		"write above a hash":   {at(nop).returnedOver(0, 0x9e3779b97f4a7c15, 0x80ff00ff80ff0001), mayHaveOverrun},
		"stray write":          {at(nop).returnedOver(0, sp+48, text), strayWrite},
		"return to a hole":     {at(nop).returnedOver(0, sp+48, hole), jumpToVacated},
		"return to new data":   {at(nop).returnedOver(0, sp+48, constants), jumpToMemory},

		"kill":              {at(load).took(segv, 0, 55), sentByProcess},
		"kill from outside": {at(load).took(segv, 0, 0), sentByUnknown},
		"timer":             {at(load).took(segv, snapshot.CodeTimer, 55), sentByTimer},
		"another thread":    {at(nop).took(segv, -6, 1), sentFromWithin},
		"raised again":      {at(load).with(rax, 0).took(segv, -6, 1), nullPointer},
		"seccomp":           {at(nop).took(snapshot.SIGSYS, snapshot.SysSeccomp, code), someFilteredCall},
		"division":          {at(nop).took(snapshot.SIGFPE, snapshot.FPEIntDiv, code), integerDivision},
		"least dividend":    {at(nop).with(rax, 1<<63).took(snapshot.SIGFPE, snapshot.FPEIntDiv, code), quotientOverflow},
		"undiagnosed float": {at(nop).took(snapshot.SIGFPE, 14, code), someArithmetic},

		"access violation":     {at(nop).raised(exceptionAccessViolation, 1, 8), nullPointer},
		"general protection":   {at(store).with(rax, text).raised(exceptionAccessViolation, 0, 1<<64-1), unmapped},
		"breakpoint":           {at(int3).raised(exceptionBreakpoint, 0), hitBreakpoint},
		"made-up breakpoint":   {at(nop).raised(exceptionBreakpoint), Reason{}},
		"failed fast":          {at(nop).raised(exceptionFastFail, 99), failedFast},
		"Breakpad's pure call": {at(nop).raised(0xc0000025).where(func(p *process) { p.Fault.Check = &snapshot.FailedCheck{PureCall: true} }), pureCall},
		"unloaded DLL": {at(nop).with(x86.AMD64.PC, hole).raised(exceptionAccessViolation, 8, hole).where(func(p *process) {
			p.Unloaded = []snapshot.Region{{Start: hole, End: hole + page, Path: "plugin.dll"}}
		}), jumpToUnloaded},
	} {
		if d := c.diagnose(); cmp.Or(d.Cause, &Finding{}).Reason != c.want || len(d.Notes) > 0 {
			t.Errorf("%s: got %+v and the notes %v, want %v", name, d.Cause, d.Notes, c.want)
		}
	}
}

func TestASignalThatWasSentIsNamed(t *testing.T) {
	if got := at(nop).took(snapshot.SIGSEGV, 0, 55).diagnose().Cause.Sentence(); got != "it was sent SIGSEGV by process 55" {
		t.Errorf("the summary is %q", got)
	}
}

func TestTheFirstFaultIsTheCause(t *testing.T) {
	p := at(store).took(snapshot.SIGABRT, -6, 1)
	for i := range uint64(2) {
		frame := at(store).with(x86.AMD64.SP, sp+64*(i+1)).with(rax, 8*i).stacks[0].Frames[0]
		frame.FoundBy = unwind.Signal
		p.stacks[0].Frames = append(p.stacks[0].Frames, frame)
	}
	want := Finding{
		Reason: nullPointer, Thread: 7, Frame: 2, Signal: "SIGSEGV", Sequel: ", and its handler then aborted", Access: report.AccessWrite, Address: 8, HasAddress: true,
	}
	if got := p.diagnose().Cause; *got != want {
		t.Errorf("got %+v, want %+v", *got, want)
	}
}

func TestDamageIsNotedWithNoFault(t *testing.T) {
	const text = 0x4141414141414141
	p := at(nop).holding(sp, text, text, text).calledFrom(sp + 8).calledFrom(sp + 64)
	damaged := &p.stacks[0].Frames[1]
	damaged.State.CFA, damaged.State.ReturnSlot = sp+24, sp+16
	damaged.Damage = &unwind.Damage{Start: sp + 16, End: sp + 24, Limit: sp + 24}
	const want = "The stack of thread 7 is damaged: something overwrote the return address."
	if d := p.diagnose(); d.Cause != nil || len(d.Notes) != 1 || d.Notes[0].Sentence() != want {
		t.Errorf("got %+v, want only the note %q", d, want)
	}
}

// The frames in the middle of a very deep stack have no state.
func TestDamageDeepInAStack(t *testing.T) {
	const text = 0x4141414141414141
	p := at(nop).holding(sp, text, text, text).calledFrom(sp + 8).calledFrom(sp + 64)
	damaged := &p.stacks[0].Frames[1]
	damaged.State, damaged.Damage = nil, &unwind.Damage{Start: sp + 16, End: sp + 24, Limit: sp + 24}
	if d := p.diagnose(); d.Cause != nil || damaged.Damage == nil {
		t.Errorf("got %+v, and the damage %v", d, damaged.Damage)
	}
}

func TestSentences(t *testing.T) {
	for want, f := range map[string]Finding{
		"it reached through a null pointer":                          {Reason: nullPointer},
		"it wrote through a null pointer, `a[1]`":                    {Reason: nullPointer, Access: report.AccessWrite, Pointer: culprit.Pointer{Name: "a[1]"}},
		"it failed an assertion: {name} [x]":                         {Reason: assertionFailed, Text: "{name} [x]", Name: "no"},
		"it ran out of stack, 1,000 calls deep":                      {Reason: outOfStack, Number: 1000},
		"it made system call 0, which its seccomp filter forbids":    {Reason: filteredCall},
		"it returned into a part of libm.so, which is not code":      {Reason: jumpToData, Returned: true, Place: Place{report.RegionLibrary, "/lib/libm.so"}},
		"it overran the 16-byte buffer `b`, by about 8 bytes":        {Reason: overranBuffer, Overflow: &report.Overflow{Variable: "b", Size: 16, Overrun: 8}},
		"it ran out of stack, and its handler then aborted":          {Reason: outOfStack, Sequel: ", and its handler then aborted"},
		"it passed an invalid parameter to the C library's fread: n": {Reason: invalidParameter, Name: "fread", Text: "n"},
	} {
		if got := f.Sentence(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Whatever the bytes and the fault, there is a whole sentence.
func TestEveryFaultGetsAFinding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		address := rapid.OneOf(rapid.Uint64(), rapid.SampledFrom([]uint64{0, code, constants, hole, file, stack - 8, sp}))
		arch := rapid.SampledFrom([]*cpu.Arch{x86.AMD64, x86.I386, arm.Arch, arm64.Arch}).Draw(t, "arch")
		p := newProcess(arch, string(rapid.SliceOfN(rapid.Byte(), 0, 15).Draw(t, "code")))
		p.with(rapid.SampledFrom(arch.Display).Draw(t, "register"), address.Draw(t, "value"))
		p.took(rapid.IntRange(1, 70).Draw(t, "signal"), rapid.IntRange(-7, 0x80).Draw(t, "si_code"), address.Draw(t, "address"))
		if rapid.Bool().Draw(t, "unmapped") {
			p.Regions = nil
		}
		if cause := p.diagnose().Cause; cause == nil || !strings.HasPrefix(cause.Sentence(), "it ") || strings.Contains(cause.Sentence(), "  ") {
			t.Fatalf("got %+v", cause)
		}
	})
}
