package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

func (c *crash) bySignal() Cause {
	if cause, ok := c.sentFromOutside(); ok {
		return cause
	}
	switch signal, raised := c.fault.Signal, c.wasRaised(); {
	case signal == snapshot.SIGABRT:
		return c.abort()
	case signal == snapshot.SIGFPE:
		return c.arithmetic()
	case signal == snapshot.SIGQUIT:
		return Cause{Kind: Other, Summary: "it was told to quit"}
	case signal == snapshot.SIGXFSZ && c.fault.Code >= 0 && !c.isRaising():
		// The kernel sends this one as if the process had.
		return Cause{Kind: Other, Summary: "it wrote a file past its limit on file size"}
	case raised && signal == snapshot.SIGTRAP:
		return Cause{Kind: Breakpoint, Summary: c.describeRaise()}
	case raised:
		return Cause{Kind: Other, Summary: c.describeRaise()}
	case signal == snapshot.SIGSEGV, signal == snapshot.SIGBUS:
		return c.memoryFault()
	case signal == snapshot.SIGILL:
		return c.illegalInstruction()
	case signal == snapshot.SIGTRAP:
		return c.trap()
	case signal == snapshot.SIGSYS:
		return c.forbiddenCall()
	case signal == snapshot.SIGXCPU && c.fault.Code == snapshot.CodeKernel:
		return Cause{Kind: Other, Summary: "it used up its limit of processor time"}
	}
	return unexplained
}

var unexplained = Cause{Kind: Other, Summary: "it got the signal, and nothing shows why"}

// sentFromOutside explains a signal that neither an instruction nor a call of the program's raised.
func (c *crash) sentFromOutside() (Cause, bool) {
	cause, sender := Cause{Kind: Other}, c.fault.Sender
	if c.fault.Signal == snapshot.SIGABRT {
		cause.Kind = Abort
	}
	switch {
	case c.fault.Code == snapshot.CodeTimer:
		cause.Summary = "it was sent the signal by a timer that it had set"
	case c.fault.Code == snapshot.CodeIO:
		cause.Summary = "it was sent the signal because a descriptor was ready"
	case !c.fault.HasCode || c.fault.Code > 0 || c.isRaising():
	case sender == 0:
		cause.Summary = "it was sent the signal from outside its container, or by the kernel"
	case sender != c.snapshot.Process && c.snapshot.Process != 0:
		cause.Summary = fmt.Sprintf("it was sent the signal by process %d", sender)
	}
	return cause, cause.Summary != ""
}

// wasRaised reports whether a process sent the signal. QEMU's cores do not say.
func (c *crash) wasRaised() bool {
	if c.fault.HasCode || c.fault.Code != 0 {
		return c.fault.Code <= 0
	}
	return c.isRaising()
}

// isRaising reports whether the thread is in a function that sends a signal.
func (c *crash) isRaising() bool {
	senders := []string{"raise", "gsignal", "abort", "kill", "tgkill", "pthread_kill", "pthread_kill_implementation", "sigqueue", "runtime.raise"}
	return slices.ContainsFunc(c.innermost()[:min(4, len(c.innermost()))], func(f unwind.Frame) bool {
		return slices.ContainsFunc(append(namesOf(&f), importCalled(&f)), func(name string) bool {
			return slices.Contains(senders, strings.TrimLeft(name, "_"))
		})
	})
}

func (c *crash) describeRaise() string {
	if c.isRaising() {
		return "it raised the signal itself"
	}
	return "it was sent the signal from within its own process"
}

func (c *crash) forbiddenCall() Cause {
	summary := "it made a system call that is forbidden, most likely by a seccomp filter"
	switch known := len(c.fault.Parameters) > 0; {
	case known && c.fault.Code == snapshot.SysSeccomp:
		summary = fmt.Sprintf("it made system call %d, which its seccomp filter forbids", c.parameter(0))
	case c.fault.Code == snapshot.SysSeccomp:
		summary = "it made a system call that its seccomp filter forbids"
	case c.fault.Code == snapshot.SysUserDispatch:
		summary = "it made a system call that it had asked to handle itself"
	}
	return Cause{Kind: Other, Summary: summary}
}

func (c *crash) trap() Cause {
	switch c.fault.Code {
	case snapshot.TrapTrace:
		// x86 gives this code for the int1 instruction too.
		return Cause{Kind: Breakpoint, Summary: stepSummary}
	case snapshot.TrapHWBkpt:
		return Cause{Kind: Breakpoint, Summary: "it hit a hardware breakpoint or watchpoint"}
	case snapshot.TrapPerf:
		return Cause{Kind: Other, Summary: "it was sent the signal by a performance counter"}
	}
	return Cause{Kind: Breakpoint, Summary: breakpointSummary}
}

func (c *crash) illegalInstruction() Cause {
	frame, arch := &c.frames[0], c.snapshot.Arch
	code := snapshot.Read(c.snapshot, frame.PC.Address(), cpu.MaxInstructionSize)
	cause := Cause{Kind: IllegalInstruction}
	switch {
	case arch.Name == "arm64" && c.fault.Code == snapshot.IllIllOpN:
		cause.Kind, cause.Summary = BadJump, "it used a return address or another pointer that failed authentication"
	case c.fault.Code == snapshot.IllIllTrp:
		cause.Summary = "it made a system call that does not exist"
	case c.fault.Code == snapshot.IllPrvOpc, c.fault.Code == snapshot.IllPrvReg:
		cause.Summary = privilegedSummary
	case len(code) == 0:
		cause.Summary = "it ran an instruction that the CPU refused"
	case c.isDeliberateTrap(code):
		cause.Summary = "it ran a trap instruction, which marks a failed check or code that should be unreachable"
	case c.missedLandingPad():
		cause.Kind, cause.Summary = BadJump, landingSummary
	default:
		cause.Summary = "it ran an instruction that is not valid on this CPU"
	}
	return cause
}

// isDeliberateTrap reports whether code starts with what compilers make of __builtin_trap and of a sanitizer's check.
func (c *crash) isDeliberateTrap(code []byte) bool {
	traps := map[string][]string{
		"amd64": {"\x0f\x0b", "\x0f\xb9", "\x67\x0f\xb9"},
		"386":   {"\x0f\x0b", "\x0f\xb9", "\x67\x0f\xb9"},
		"arm":   {"\xf0\x00\xf0\xe7", "\xfe\xde\xff\xe7", "\xff\xde", "\xfe\xde"},
	}
	return slices.ContainsFunc(traps[c.snapshot.Arch.Name], func(trap string) bool { return strings.HasPrefix(string(code), trap) })
}

// missedLandingPad reports whether AArch64 refused, just after an indirect branch, an instruction that every CPU has.
func (c *crash) missedLandingPad() bool {
	const branchType = 3 << 10
	frame, arch := &c.frames[0], c.snapshot.Arch
	text := c.instructionText(frame)
	return arch.Name == "arm64" && frame.State.Registers.Value(arch.Flags)&branchType != 0 &&
		!slices.ContainsFunc([]string{"(", "udf", "mrs", "msr", "aes", "sha", "crc", "pmull"}, func(s string) bool { return strings.HasPrefix(text, s) })
}

func signalName(signal int) string {
	names := map[int]string{
		snapshot.SIGQUIT: "SIGQUIT", snapshot.SIGILL: "SIGILL", snapshot.SIGTRAP: "SIGTRAP",
		snapshot.SIGABRT: "SIGABRT", snapshot.SIGBUS: "SIGBUS", snapshot.SIGFPE: "SIGFPE",
		snapshot.SIGSEGV: "SIGSEGV", snapshot.SIGXCPU: "SIGXCPU", snapshot.SIGXFSZ: "SIGXFSZ",
		snapshot.SIGSYS: "SIGSYS",
	}
	if name, ok := names[signal]; ok {
		return name
	}
	return fmt.Sprintf("signal %d", signal)
}
