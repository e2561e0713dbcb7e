package faultlog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cortexm"
	"github.com/backtrail/backtrail/internal/cpu/riscv"
)

func readAll(arch *cpu.Arch, log string) (dumps []*Dump) {
	r := NewReader(arch)
	for i, line := range strings.Split(log, "\n") {
		if d := r.Read(line, Place{Line: i + 1}); d != nil {
			dumps = append(dumps, d)
		}
	}
	if d := r.Finish(); d != nil {
		dumps = append(dumps, d)
	}
	return dumps
}

func TestCauses(t *testing.T) {
	const m, rv = "pc: 0x080001a4\n", "mepc: 42000054\n"
	for _, c := range []struct {
		log, name string
		cause     cpu.Cause
		address   uint64
	}{
		{m + "CFSR = 0x00008200\nBFAR = 0x70000008", "BusFault", cpu.RefusedAccess, 0x70000008},
		{m + "CFSR = 0x00000200\nBFAR = 0xe000ed38", "BusFault", cpu.RefusedAccess, 0},
		{m + "CFSR = 0x00008200\nBFAR = 0x7000008", "BusFault", cpu.RefusedAccess, 0},
		{m + "CFAULTS: 00000400 HFAULTS: 40000000 BFAULTADDR: e000ed38", "BusFault", cpu.LateAccess, 0},
		{m + "bus fault:\nSCB_CFSR_BFSR:0x82 PRECISERR SCB->BFAR:CCCCCCCC", "BusFault", cpu.RefusedAccess, 0xcccccccc},
		{m + "SCB_CFSR_UFSR:0x200 DIVBYZERO", "UsageFault", cpu.DivisionByZero, 0},
		{m + "MMFSR: 00000000\nBFSR : 00000000\nUFSR : 00000100", "UsageFault", cpu.MisalignedAccess, 0},
		{m + "cfsr=00000000 hfsr=40000000 sfsr=00000048 sfar=30000000", "SecureFault", cpu.RefusedAccess, 0x30000000},
		{"os: ***** MPU FAULT *****\nos:   Data Access Violation\nos:   MMFAR Address: 0x60c\n" + m, "MemManage", cpu.RefusedAccess, 0x60c},
		{"os: ***** BUS FAULT *****\nos:   Imprecise data bus error\n" + m, "BusFault", cpu.LateAccess, 0},
		{m + "Bus fault is caused by precise data access violation\nThe bus fault occurred address is 70000008", "BusFault", cpu.RefusedAccess, 0x70000008},
		{m + "Bus fault is caused by imprecise data access violation", "BusFault", cpu.LateAccess, 0},
		{m + "Bus fault is caused by instruction access violation", "BusFault", cpu.RefusedFetch, 0},
		{m + "发生总线错误，原因：精确的数据总线错误\n发生总线错误的地址：70000008", "BusFault", cpu.RefusedAccess, 0x70000008},
		{rv + "MCAUSE  : 0x38000007  MTVAL   : 0x00000024", "store access fault", cpu.RefusedAccess, 0x24},
		{" mcause: 11, Environment call from M-mode\n  mtval: 0\n" + rv, "environment call", cpu.SystemCall, 0},
		{rv + "MCAUSE  : 0xdeadc0de  RA : 0x42000020", "", cpu.Unexplained, 0},
	} {
		arch := cortexm.Arch
		if strings.Contains(c.log, rv) {
			arch = riscv.Bare32
		}
		dumps := readAll(arch, c.log)
		if len(dumps) != 1 {
			t.Errorf("%q gives %d dumps", c.log, len(dumps))
		} else if trap := dumps[0].Trap; trap.Name != c.name || trap.Cause != c.cause || trap.Address != c.address {
			t.Errorf("%q gives %+v", c.log, trap)
		}
	}
}

// A board that resets on a fault prints one dump right after another.
func TestDumpsAreToldApart(t *testing.T) {
	for _, dump := range []string{
		"[HardFault]\nR0 = 0x00000001\nLR = 0x080000cf\nPC = 0x080001a4\nSP = 0x20000f90\n0x20000f90: 0x00000001 0x00000002\n",
		"addr: 20000f90 data: 00000001\naddr: 20000f94 data: 00000001\nR0 : 00000001 LR : 080000cf PC : 080001a4\n",
		"psr: 0x01000000\nr00: 0x00000001\n lr: 0x080000cf\n pc: 0x080001a4\nhard fault on thread: main\n",
	} {
		dumps, lines := readAll(cortexm.Arch, strings.Repeat(dump, 3)), strings.Count(dump, "\n")
		if len(dumps) != 3 || dumps[1].First.Line != lines+1 || dumps[1].Last.Line != 2*lines {
			t.Errorf("%q gives %d dumps", dump, len(dumps))
		}
	}
}

// A non-secure handler finds a signature and r4 to r11 under the frame of secure code.
func TestSecureFrame(t *testing.T) {
	dumps := readAll(cortexm.Arch, "EXC_RETURN=ffffffd9 MSP=30000f00\n30000f00: fefa125b 00000000 00000004 00000005 00000006 00000007 00000008 00000009 0000000a 0000000b\n"+
		"30000f28: 00000000 00000001 00000002 00000003 0000000c 100000cf 100001a4 01000200\nR0=00000000 LR=100000cf PC=100001a4")
	if threads := dumps[0].Snapshot(nil).Threads; len(threads) != 1 || threads[0].Registers.Value(cortexm.Arch.SP) != 0x30000f4c {
		t.Errorf("the readings are %+v", threads)
	}
}

func TestLimits(t *testing.T) {
	var log strings.Builder
	log.WriteString("LR=080000cf PC=080001a4 SP=20000000\n" + strings.Repeat("R1=00000000 ", MaxLineLength) + "\n")
	for i := range MaxLines + 10 {
		fmt.Fprintf(&log, "%08x: 00000000\n", 0x20000000+4*i)
	}
	dumps := readAll(cortexm.Arch, log.String())
	if len(dumps) != 1 || len(dumps[0].Words()) != MaxLines-1 || dumps[0].Owns(2) {
		t.Errorf("there are %d dumps", len(dumps))
	}
}
