// Package firmware tests the faults of microcontrollers, on QEMU's boards.
package firmware

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// board is a machine of QEMU's, and how to build for it.
type board struct {
	name, machine, flags string
	flash, ram           uint64
}

var (
	m0   = board{"M0", "microbit", "-mcpu=cortex-m0", 0, 0x20000000}
	m3   = board{"M3", "mps2-an385", "-mcpu=cortex-m3", 0, 0x20000000}
	m4f  = board{"M4F", "netduinoplus2", "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16", 0x08000000, 0x20000000}
	m33  = board{"M33", "mps2-an505", "-mcpu=cortex-m33", 0x10000000, 0x38000000}
	rv32 = board{"RV32", "virt", "-march=rv32imc -mabi=ilp32 -ffreestanding -static -fno-pie -mno-relax", 0x80000000, 0x80100000}
)

// stackTop is as in board.ld.
func (b board) stackTop() uint64 { return b.ram + 0x3000 }

func (b board) build(t testing.TB, flags string, sources ...string) string {
	t.Helper()
	compiler, libraries := "arm-none-eabi-gcc", []string{"-lgcc"}
	if b == rv32 {
		compiler, libraries = "riscv64-linux-gnu-gcc", nil
	}
	testbed.Need(t, compiler)
	image := filepath.Join(t.TempDir(), "firmware.elf")
	common := fmt.Sprintf("-nostdlib -fno-exceptions -fno-rtti -w -Wl,--defsym=FLASH=%#x,--defsym=RAM=%#x -T testdata/board.ld testdata/board.c", b.flash, b.ram)
	testbed.Output(t, slices.Concat([]string{compiler, "-o", image}, strings.Fields(b.flags+" "+flags+" "+common), sources, libraries)...)
	return image
}

func (b board) qemu(t *testing.T, image string) []string {
	t.Helper()
	command := []string{"qemu-system-arm"}
	if b == rv32 {
		command = []string{"qemu-system-riscv32", "-bios", "none"}
	}
	testbed.Need(t, command[0])
	return append(command, "-M", b.machine, "-kernel", image, "-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none")
}

// decoded is what decode prints with --json.
type decoded struct {
	Frames  []report.Frame
	Crashes []struct {
		report.Crash
		End        string
		FirstFrame int `json:"first_frame"`
		Frames     int
		LogLine    int `json:"log_line"`
	}
	Warnings []string
}

func decode(t *testing.T, log, image string) (result decoded) {
	t.Helper()
	// In a pipe, a pause in our writing would end a dump.
	command := testbed.Backtrail(t, "decode", "--json", "-e", image, testbed.Write(t, filepath.Join(t.TempDir(), "log"), log))
	if err := json.Unmarshal([]byte(command.Output(t)), &result); err != nil {
		t.Fatal(err)
	}
	return result
}
