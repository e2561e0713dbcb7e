package firmware

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// fault is a moment as a handler finds it, once the CPU has pushed its frame.
type fault struct {
	moment
	how, frame uint32
	// stacked is r0 to r3, r12, lr, pc and xPSR. memory starts with those.
	stacked, memory []uint32
}

func (m moment) asFault(withFloats bool) fault {
	f := fault{moment: m, how: 0xfffffff9}
	if m.flags&0x1ff != 0 {
		f.how = 0xfffffff1
	} else if m.inTask {
		f.how = 0xfffffffd
	}
	if withFloats {
		f.how &^= 0x10
	}
	r := m.registers
	f.frame = (r[sp] - frameSize(f.how)) &^ 7
	f.stacked = []uint32{r[0], r[1], r[2], r[3], r[12], r[lr], r[pc], m.flags | r[sp]&4<<7}
	f.memory = slices.Concat(f.stacked, make([]uint32, (r[sp]-f.frame)/4-8), m.stack)
	if m.inTask {
		f.psp = f.frame
	}
	return f
}

func (f fault) msp() uint32 {
	if f.inTask {
		return 0x20007f00
	}
	return f.frame
}

// rows prints words, some to a row. The format of a row's start may use its address, its offset and its index.
func rows(address uint32, values []uint32, perRow int, start, word string) (text string) {
	for i := 0; i < len(values); i += perRow {
		text += strings.NewReplacer("{address}", fmt.Sprintf("%08x", address+4*uint32(i)), "{ADDRESS}", fmt.Sprintf("%08X", address+4*uint32(i)),
			"{offset}", fmt.Sprintf("%02x", 4*i), "{bytes}", fmt.Sprint(4*i), "{index}", fmt.Sprint(i)).Replace(start)
		for _, value := range values[i:min(i+perRow, len(values))] {
			text += fmt.Sprintf(word, value)
		}
		text += "\n"
	}
	return text
}

// labelled prints values by a format that takes a label and a value.
func labelled(format, labels string, values ...uint32) (text string) {
	for i, label := range strings.Split(labels, ",") {
		text += fmt.Sprintf(format, label, values[i])
	}
	return text
}

// layout is how some handler prints a fault.
type layout struct {
	name string
	// bothStacks is set if it prints a task's stack under a handler's, and hasStack if it prints any.
	hasStack, bothStacks bool
	print                func(f fault) string
}

const usual = "R0,R1,R2,R3,R12,LR,PC,PSR"

func cmBacktrace(skip uint32) func(fault) string {
	return func(f fault) string {
		start := uint32(8)
		if frameSize(f.how) > 32 {
			start += skip
		}
		return "Firmware name: app, hardware version: V1.0.0, software version: V0.1.0\nFault on thread main\n===== Thread stack information =====\n" +
			rows(f.frame+4*start, f.memory[start:], 1, "  addr: {address}    data: ", "%08x") +
			"====================================\n=================== Registers information ====================\n" +
			labelled("  %-3s: %08x", "R0,R1,R2,R3", f.stacked...) + "\n" + labelled("  %-3s: %08x", "R12,LR,PC,PSR", f.stacked[4:]...) +
			"\n==============================================================\n" +
			fmt.Sprintf("Show more call stack info by run: addr2line -e app.elf -a -f %08x %08x\n", f.stacked[6], f.stacked[5]-1)
	}
}

func zephyr(f fault) string {
	const prefix = "[00:00:02.341,000] \x1b[1;31m<err> os: "
	s := f.stacked
	return strings.ReplaceAll("@***** HARD FAULT *****\n@"+labelled("%s:  0x%08x  ", "r0/a1,r1/a2,r2/a3", s...)+"\n@"+labelled("%s:  0x%08x ", "r3/a4,r12/ip,r14/lr", s[3:]...)+
		fmt.Sprintf("\n@ xpsr:  0x%08x\n@s[ 0]:  0x00000000  s[ 1]:  0x00000000\n@Faulting instruction address (r15/pc): 0x%08x\n", s[7], s[6])+
		"@>>> ZEPHYR FATAL ERROR 0: CPU exception on CPU 0\n@Current thread: 0x20000a68 (main)\n", "@", prefix)
}

var layouts = []layout{
	{"both stacks", true, true, func(f fault) string {
		return fmt.Sprintf("HardFault: exc_return=%08x msp=%08x psp=%08x\n", f.how, f.msp(), f.psp) + labelled(" %s=%08x", "r4,r5,r6,r7", f.registers[4:]...) + "\n" +
			labelled(" %s=%08x", usual, f.stacked...) + "\n" + rows(f.frame, f.memory, 8, "{address}:", " %08x") + rows(f.psp, f.taskStack, 8, "{address}:", " %08x")
	}},
	{"one to a line", true, false, func(f fault) string {
		return "[HardFault]\n" + labelled("%-3s = 0x%08x\n", usual+",EXC_RETURN,SP", append(f.stacked, f.how, f.frame)...) + "Stack:\n" + rows(f.frame, f.memory, 4, "0x{address}:", " 0x%08x")
	}},
	{"unpadded", true, false, func(f fault) string {
		return "[Hard fault handler - all numbers in hex]\n" + labelled("%s = %x\n", "R0,R1,R2,R3,R12,LR [R14],PC [R15],PSR", f.stacked...) +
			rows(f.frame, f.memory, 4, "0x{address}:", " 0x%x")
	}},
	{"no addresses", true, false, func(f fault) string {
		return labelled("%s: %08X\n", "stacked_r0,stacked_r1,stacked_r2,stacked_r3,stacked_r12,stacked_lr,stacked_pc,stacked_psr", f.stacked...) +
			"Stack dump:\n" + rows(0, f.memory, 4, "", "%08X ")
	}},
	{"offsets", true, false, func(f fault) string {
		return labelled("%s=0x%08x ", "pc,lr,sp", f.stacked[6], f.stacked[5], f.registers[sp]) + "\n" + rows(0, f.stack, 1, "  [sp+0x{offset}] ", "0x%08x")
	}},
	{"bytes", true, false, func(f fault) string {
		text := labelled("%s 0x%08x\n", usual+",MSP,PSP", append(f.stacked, f.msp(), f.psp)...)
		for i := 0; i < len(f.memory); i += 4 {
			data, _ := binary.Append(nil, binary.LittleEndian, f.memory[i:min(i+4, len(f.memory))])
			text += fmt.Sprintf("%08x  % x  |................|\n", f.frame+4*uint32(i), data)
		}
		return text
	}},
	{"CmBacktrace", true, false, cmBacktrace(18)},
	{"old CmBacktrace", true, false, cmBacktrace(17)},
	{"NuttX", true, false, func(f fault) string {
		r, before := f.registers, f.registers[sp]%32/4
		row := func(labels string, values ...uint32) string {
			return "up_dump_register:" + labelled(" %s: %08x", labels, values...) + "\n"
		}
		return "dump_assert_info: Assertion failed panic: at file: :0 task: app process: app 0x8001235\n" + row("R0,R1,R2,R3", r...) + row("R4,R5,R6,FP", r[4:]...) +
			row("R8,SB,SL,R11", r[8:]...) + row("IP,SP,LR,PC", r[12:]...) + row("xPSR,BASEPRI,CONTROL", f.flags, 0, 0) + row("EXC_RETURN", f.how) +
			fmt.Sprintf("dump_stackinfo: User Stack:\ndump_stackinfo:   base: 0x20000400\ndump_stackinfo:   size: 00002000\ndump_stackinfo:     sp: %#x\n", r[sp]) +
			rows(r[sp]&^31, f.memory[len(f.memory)-len(f.stack)-int(before):], 8, "stack_dump: 0x{address}:", " %08x")
	}},
	{"old NuttX", true, false, func(f fault) string {
		r := f.registers
		return "up_assert: Assertion failed at file:armv7-m/up_hardfault.c line: 148 task: init\n" + rows(0, r[:8], 8, "up_registerdump: R0:", " %08x") +
			rows(0, r[8:], 8, "up_registerdump: R8:", " %08x") + fmt.Sprintf("up_registerdump: xPSR: %08x BASEPRI: 000000e0 CONTROL: 00000000\n", f.flags) +
			"up_dumpstate: sp:     20007f10\nup_dumpstate: IRQ stack:\nup_dumpstate:   base: 20007f20\n" + rows(0x20007f00, make([]uint32, 8), 8, "up_stackdump: {address}:", " %08x") +
			fmt.Sprintf("up_dumpstate: sp:     %08x\nup_dumpstate: User stack:\n", r[sp]) + rows(r[sp], f.stack, 8, "up_stackdump: {address}:", " %08x")
	}},
	{"Zephyr's core dump", true, false, func(f fault) string {
		data, _ := binary.Append(nil, binary.LittleEndian, append([]uint32{f.frame, f.frame + 4*uint32(len(f.memory))}, f.memory...))
		text := zephyr(f) + "E: #CD:BEGIN#\nE: #CD:5a4501000300050000000000\nE: #CD:4102000400\nE: #CD:00000000\nE: #CD:4d0100\n"
		for piece := range slices.Chunk(data, 32) {
			text += fmt.Sprintf("E: #CD:%x\n", piece)
		}
		return text + "E: #CD:END#\n"
	}},
	{"bracketed addresses", true, false, func(f fault) string {
		return " (configurable fault status) CFSR = 00000000\n (hard fault status) HFSR = 40000000\n" + fmt.Sprintf(" (Misc??) LR/EXC_RETURN= %08x\n\n[[[ Registers ]]]\n", f.how) +
			labelled(" %-3s = %08x\n", usual, f.stacked...) + "\n[[[ Stack ]]]\n StackTop = 20003000\n Stack size = 120\n Stack content =\n" +
			rows(f.frame+32, f.memory[8:], 8, " [0x{address}]> ", "%08x ")
	}},
	{"Chromium EC", true, false, func(f fault) string {
		r := slices.Clone(f.registers)
		r[sp] = f.frame
		return fmt.Sprintf("=== PROCESS EXCEPTION: 03 ====== xPSR: %08x ===\n", f.stacked[7]) + labelled("%-3s:%08x ", "r0,r1,r2,r3", r...) + "\n" +
			labelled("%-3s:%08x ", "r4,r5,r6,r7", r[4:]...) + "\n" + labelled("%-3s:%08x ", "r8,r9,r10,r11", r[8:]...) + "\n" + labelled("%-3s:%08x ", "r12,sp,lr,pc", r[12:]...) +
			"\nmmfs = 0, shcsr = 70000, hfsr = 40000000, dfsr = 0\n\n=========== Process Stack Contents ===========\n" + rows(f.registers[sp], f.stack, 4, "{address}:", " %08x")
	}},
	{"assignments", true, false, func(f fault) string {
		return labelled("%s = 0x%08x\n", usual, f.stacked...) + rows(f.frame, f.memory[:8], 1, "   0x{address} = ", "0x%08x") +
			"[exception here, remaining entries are fault register pushes]\n" + rows(f.frame+32, f.memory[8:], 1, "   0x{address} = ", "0x%08x -> {0x1, 0x20, ...")
	}},
	{"bounds first", true, false, func(f fault) string {
		return labelled("%s: 0x%08x\n", usual, f.stacked...) + fmt.Sprintf("Stack start: 0x20000400, Stack end: 0x20003000, Current SP: 0x%08x\n", f.registers[sp]) +
			rows(f.registers[sp], f.stack, 1, "0x{address}: ", "0x%08x")
	}},
	{"RIOT", false, false, func(f fault) string {
		return "Context before hardfault:\n" + labelled("%5s: 0x%08x\n", strings.ToLower(usual), f.stacked...) +
			fmt.Sprintf("\nFSR/FAR:\n CFSR: 0x00000000\n HFSR: 0x40000000\nMisc\nEXC_RET: 0x%08x\nAttempting to reconstruct state for debugging...\nIn GDB:\n  set $pc=%#x\n  frame 0\n  bt\n", f.how, f.stacked[6])
	}},
	{"TF-M", false, false, func(f fault) string {
		return fmt.Sprintf("FATAL ERROR: UsageFault\nHere is some context for the exception:\n    EXC_RETURN (LR): 0x%08X\n    Exception came from secure FW in thread mode.\n", f.how) +
			labelled("    %s:     0x%08X\n", "xPSR,MSP,PSP,Exception frame at", 0xa0000006, f.msp(), f.psp, f.frame) +
			labelled("        %s:   0x%08X\n", "R0,R1,R2,R3,R12,LR,PC,xPSR", f.stacked...) + "    Callee saved register state:\n" + labelled("        %s:   0x%08X\n", "R4,R5,R6,R7", f.registers[4:]...)
	}},
	{"Zephyr", false, false, zephyr},
	{"RT-Thread", false, false, func(f fault) string {
		return labelled("%3s: 0x%08x\n", "psr,r00,r01,r02,r03,r04,r05,r06,r07,r08,r09,r10,r11,r12,lr,pc",
			slices.Concat(f.stacked[7:], f.registers[:13], f.registers[lr:])...) + "hard fault on thread: main\n\n" +
			"thread   pri  status      sp     stack size max used left tick  error\n-------- ---  ------- ---------- ----------  ------  ---------- ---\n" +
			strings.Repeat("tshell    20  ready   0x00000044 0x00001000    01%   0x0000000a 000\n", 12)
	}},
}

func espIDF(m moment) string {
	text := "Guru Meditation Error: Core  0 panic'ed (Interrupt wdt timeout on CPU0).\n\nCore  0 register dump:\n"
	labels := strings.Fields("MEPC RA SP GP TP T0 T1 T2 S0/FP S1 A0 A1 A2 A3 A4 A5 A6 A7 S2 S3 S4 S5 S6 S7 S8 S9 S10 S11 T3 T4 T5 T6 MSTATUS MTVEC MCAUSE MTVAL")
	values := slices.Concat(m.registers[rvPC:], m.registers[1:rvPC], []uint32{0x1881, 0x40380001, 24, 0})
	for i := 0; i < len(labels); i += 4 {
		text += labelled("%-8s: 0x%08x  ", strings.Join(labels[i:i+4], ","), values[i:]...) + "\n"
	}
	return text + "MHARTID : 0x00000000\n\nStack memory:\n" + rows(m.registers[rvSP], m.stack, 8, "{address}:", " 0x%08x") + "\nRebooting...\n"
}

// consoles are what terminals and loggers do to each line.
var consoles = []func(line string, number int) string{
	func(line string, _ int) string { return line + "\n" },
	func(line string, _ int) string { return line + "\r\n" },
	func(line string, n int) string {
		return fmt.Sprintf("[2024-03-05 12:01:%02d.%03d] %s\r\n", n/1000%60, n%1000, line)
	},
	func(line string, n int) string {
		return fmt.Sprintf("\x1b[0;31mE (%d) fault: %s\x1b[0m\n", 1200+n, line)
	},
	func(line string, n int) string { return fmt.Sprintf("[%08d] %s\n", 7000+3*n, line) },
	func(line string, n int) string { return fmt.Sprintf("12:01:07.%03d -> %s\n", n%1000, line) },
	func(line string, _ int) string { return "00> " + line + "\n" },
}
