package cortexm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// The faults.
const (
	hardFault   = "HardFault"
	memManage   = "MemManage"
	busFault    = "BusFault"
	usageFault  = "UsageFault"
	secureFault = "SecureFault"
)

// flag is a bit of a status register.
type flag struct {
	name, register string
	bit            uint
	fault          string
	cause          cpu.Cause
	// phrases are how Zephyr and CmBacktrace tell of it, without printing the register.
	phrases []string
}

// flags has first those that say most about where the program went wrong.
var flags = []flag{
	{"STKOF", "cfsr", 20, usageFault, cpu.StackLimit, []string{"stack overflow (context", "stack overflow (hardware"}},
	{"MSTKERR", "cfsr", 4, memManage, cpu.FailedStacking, []string{"stacking error (context", "management fault is caused by stacking", "管理错误，原因:入栈"}},
	{"STKERR", "cfsr", 12, busFault, cpu.FailedStacking, []string{" stacking error", "总线错误，原因:入栈"}},
	{"MUNSTKERR", "cfsr", 3, memManage, cpu.FailedUnstacking, []string{"management fault is caused by unstacking", "管理错误，原因:出栈"}},
	{"UNSTKERR", "cfsr", 11, busFault, cpu.FailedUnstacking, []string{"bus fault is caused by unstacking", "总线错误，原因:出栈"}},
	{"DACCVIOL", "cfsr", 1, memManage, cpu.RefusedAccess, []string{"  data access violation", "caused by data access violation", "不允许访问的区域读"}},
	{"PRECISERR", "cfsr", 9, busFault, cpu.RefusedAccess, []string{" precise data", ":精确的数据"}},
	{"IBUSERR", "cfsr", 8, busFault, cpu.RefusedFetch, []string{"instruction bus error", "bus fault is caused by instruction", "指令总线错误"}},
	{"IACCVIOL", "cfsr", 0, memManage, cpu.RefusedFetch, []string{"instruction access violation", "不允许访问的区域取指令"}},
	{"INVSTATE", "cfsr", 17, usageFault, cpu.WrongSet, []string{"illegal use of the epsr", "switch to an invalid state", "切换到 arm"}},
	{"UNDEFINSTR", "cfsr", 16, usageFault, cpu.UndefinedInstruction, []string{"execute undefined instruction", "execute an undefined instruction", "未定义指令"}},
	{"INVPC", "cfsr", 18, usageFault, cpu.BadExceptionReturn, []string{"illegal load of exc_return", "bad value in the exc_return", "无效的异常返回"}},
	{"NOCP", "cfsr", 19, usageFault, cpu.DisabledUnit, []string{"no coprocessor instructions", "execute a coprocessor", "协处理器指令"}},
	{"UNALIGNED", "cfsr", 24, usageFault, cpu.MisalignedAccess, []string{"unaligned memory access", "unaligned access fault", "非对齐访问"}},
	{"DIVBYZERO", "cfsr", 25, usageFault, cpu.DivisionByZero, []string{"  division by zero", "divide by zero has", "除 0 操作"}},
	{"IMPRECISERR", "cfsr", 10, busFault, cpu.LateAccess, []string{"imprecise data", "不精确的数据"}},
	{"MLSPERR", "cfsr", 5, memManage, cpu.FailedLazyStacking, []string{"management fault is caused by floating", "管理错误，原因:惰性"}},
	{"LSPERR", "cfsr", 13, busFault, cpu.FailedLazyStacking, []string{"bus fault is caused by floating", "总线错误，原因:惰性"}},
	{"INVEP", "sfsr", 0, secureFault, cpu.BadCrossing, []string{"  invalid entry point"}},
	{"INVIS", "sfsr", 1, secureFault, cpu.BadExceptionReturn, []string{"invalid integrity signature"}},
	{"INVER", "sfsr", 2, secureFault, cpu.BadExceptionReturn, []string{"  invalid exception return"}},
	{"AUVIOL", "sfsr", 3, secureFault, cpu.RefusedAccess, []string{"attribution unit violation"}},
	{"INVTRAN", "sfsr", 4, secureFault, cpu.BadCrossing, []string{"  invalid transition"}},
	{"LSPERR", "sfsr", 5, secureFault, cpu.FailedLazyStacking, nil},
	{"LSERR", "sfsr", 7, secureFault, cpu.FailedLazyStacking, nil},
	{"VECTTBL", "hfsr", 1, hardFault, cpu.FailedVector, []string{"vector table read", "failed vector fetch", "取中断向量"}},
	{"DEBUGEVT", "hfsr", 31, hardFault, cpu.Breakpoint, []string{"caused by bkpt", "执行 bkpt"}},
}

// headings name a fault, and say no more.
var headings = [][2]string{
	{"hard fault", hardFault}, {"hardfault", hardFault}, {"hard_fault", hardFault}, {"* mpu fault", memManage},
	{"* bus fault", busFault}, {"* usage fault", usageFault}, {"* secure fault", secureFault},
}

func phrase(line string) string {
	line = " " + line
	for _, f := range flags {
		if slices.ContainsFunc(f.phrases, func(text string) bool { return strings.Contains(line, text) }) {
			return f.name
		}
	}
	for _, heading := range headings {
		if strings.Contains(line, heading[0]) {
			return heading[1]
		}
	}
	return ""
}

// status returns a register that may have been printed whole or in parts.
func status(p *cpu.Printout, register string) (value uint64, printed bool) {
	value, printed = p.First(register)
	if register != "cfsr" || printed {
		return value, printed
	}
	for i, name := range []string{"mmfsr", "bfsr", "ufsr"} {
		part, ok := p.First(name)
		// Some handlers mask a part, and do not shift it.
		if shift := 8 * i; part>>max(shift, 8) == 0 {
			part <<= shift
		}
		value, printed = value|part, printed || ok
	}
	return value, printed
}

func (f *flag) isSet(p *cpu.Printout) bool {
	if value, printed := status(p, f.register); printed {
		return value>>f.bit&1 != 0
	}
	return len(f.phrases) > 0 && len(p.All(f.name)) > 0
}

func explain(p *cpu.Printout) (trap cpu.Trap) {
	var set []string
	for _, f := range flags {
		if !f.isSet(p) {
			continue
		}
		if set = append(set, f.name); trap.Name == "" {
			trap.Name, trap.Cause = f.fault, f.cause
		}
	}
	const forced = 1 << 30
	if hard, _ := p.First("hfsr"); hard&forced != 0 {
		set, trap.Name = append(set, "FORCED"), cmp.Or(trap.Name, hardFault)
	}
	for _, name := range []string{memManage, busFault, usageFault, secureFault, hardFault} {
		if len(p.All(name)) > 0 {
			trap.Name = cmp.Or(trap.Name, name)
		}
	}
	trap.Basis, trap.Called = strings.Join(set, ", "), called(trap.Name)
	trap.FrameLost = trap.Cause == cpu.FailedStacking || trap.Cause == cpu.StackLimit
	if trap.Cause == cpu.RefusedAccess {
		trap.Address, trap.HasAddress = faultAddress(p, trap.Name)
	}
	return trap
}

// faultAddress returns a fault's address register, if the bit that makes it valid is set.
// Handlers that print no status print the address only then.
func faultAddress(p *cpu.Printout, fault string) (uint64, bool) {
	register, holder, valid := "bfar", "cfsr", 15
	switch fault {
	case memManage:
		register, valid = "mmfar", 7
	case secureFault:
		register, holder, valid = "sfar", "sfsr", 6
	}
	if value, printed := status(p, holder); printed && value>>valid&1 == 0 {
		return 0, false
	}
	if address, ok := p.First(register); ok {
		return address, true
	}
	return p.First("far")
}

func called(fault string) string {
	return map[string]string{
		hardFault: "a HardFault", memManage: "a memory protection fault", busFault: "a bus fault",
		usageFault: "a usage fault", secureFault: "a security fault",
	}[fault]
}
