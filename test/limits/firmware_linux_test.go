package limits

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	cruntime "github.com/backtrail/backtrail/runtime"
)

// TestFirmwareDumps puts a dump's cause just inside, and then just past, each limit in docs/microcontrollers.md.
func TestFirmwareDumps(t *testing.T) {
	testbed.Need(t, "arm-none-eabi-gcc")
	dir := t.TempDir()
	if err := cruntime.Write(dir); err != nil {
		t.Fatal(err)
	}
	image, example := filepath.Join(dir, "firmware.elf"), testbed.Root("examples", "sensor")
	testbed.Output(t, "arm-none-eabi-gcc", "-g", "-mcpu=cortex-m3", "-nostdlib", "-I", dir, "-T", example+".ld", example+".c", "-o", image)
	pc := testbed.Output(t, "sh", "-c", `arm-none-eabi-nm "$0" | sed -n 's/ . read_sensor$//p'`, image)
	registers, cause := "sp=20000000 pc="+pc, "cfsr=00000400"

	stack := func(lines int) string {
		var rows strings.Builder
		for i := range lines {
			fmt.Fprintf(&rows, "%08x: 00000000 00000000\n", 0x20000000+8*i)
		}
		return rows.String()
	}
	for name, c := range map[string]struct {
		before     func(count int) string
		most, huge int
	}{
		"lines":            {stack, 65536 - 2, 200_000},
		"length of a line": {func(n int) string { return strings.Repeat(" ", n) }, 4096 - len(cause), 20 << 20},
		"prose":            {func(n int) string { return strings.Repeat("still alive\n", n) }, 8, 200_000},
		"long numbers":     {func(n int) string { return strings.Repeat("idle task 20001000 ready\n", n) }, 64, 200_000},
	} {
		t.Run(name, func(t *testing.T) {
			for _, count := range []int{c.most, c.most + 1, c.huge} {
				log := write(t, []byte(registers+c.before(count)+cause+"\n"))
				_, after, kept := strings.Cut(capped(t, "decode", "-e", image, log).Output(t), cause)
				isOneDump := strings.Contains(after, "IMPRECISERR") && !strings.Contains(after, "the log has no pc")
				if !kept || isOneDump != (count == c.most) {
					t.Errorf("with %d, the cause is followed by:\n%s", count, after)
				}
			}
		})
	}
}
