package decode

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const driverSource = "testdata/oops/faulty_driver.c"

// buildDriver builds a kernel module. Its file has a dash where the kernel prints an underscore.
func buildDriver(t *testing.T, headers, flags string) string {
	t.Helper()
	dir := t.TempDir()
	testbed.Write(t, filepath.Join(dir, "faulty_driver.c"), testbed.Read(t, driverSource))
	testbed.Write(t, filepath.Join(dir, "Kbuild"), "obj-m := faulty-driver.o\nfaulty-driver-y := faulty_driver.o\nccflags-y := -g "+flags+"\n")
	testbed.Output(t, "make", "-s", "-C", headers, "M="+dir, "modules")
	return filepath.Join(dir, "faulty-driver.ko")
}

// loadDriver boots the kernel that some headers are for, loads a module, and returns what the console shows.
func loadDriver(t *testing.T, headers, driver string) string {
	t.Helper()
	version := strings.TrimPrefix(filepath.Base(headers), "linux-headers-")
	kernel := filepath.Join(testbed.Unpacked(t, "amd64", "linux-image-"+version), "boot", "vmlinuz-"+version)
	root := t.TempDir()
	testbed.Output(t, "cp", "/bin/busybox", driver, root)
	testbed.Write(t, filepath.Join(root, "init"), "#!/busybox sh\n/busybox insmod /faulty-driver.ko\n/busybox reboot -f\n")
	if err := os.Chmod(filepath.Join(root, "init"), 0o755); err != nil {
		t.Fatal(err)
	}
	initrd := filepath.Join(t.TempDir(), "initrd")
	testbed.Command{Args: []string{"sh", "-c", `find . | cpio --quiet -o -H newc -R 0:0 >"$0"`, initrd}, Dir: root}.Output(t)
	// Without no_timer_check, the kernel panics if QEMU is too late with its first ticks.
	return testbed.Output(t, "qemu-system-x86_64", "-m", "256", "-display", "none", "-serial", "stdio", "-nic", "none", "-no-reboot",
		"-kernel", kernel, "-initrd", initrd, "-append", "console=ttyS0 loglevel=5 panic=-1 no_timer_check cryptomgr.notests")
}

func TestKernelOops(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "qemu-system-x86_64", "/bin/busybox", "cpio", "make")
	installed, _ := filepath.Glob("/usr/src/linux-headers-*-cloud-amd64")
	if len(installed) == 0 {
		testbed.Skip(t, "linux-headers-cloud-amd64 is not installed")
	}
	headers := installed[len(installed)-1]
	driver := buildDriver(t, headers, "")
	log := loadDriver(t, headers, driver)

	var want []int
	// The kernel prints the registers again after the trace.
	for mark := range strings.FieldsSeq("store probe attach start store") {
		want = append(want, testbed.Line(t, driverSource, mark))
	}
	for _, args := range [][]string{{"-e", driver}, {"--symbols", filepath.Dir(driver)}} {
		result := decode(t, log, args...)
		for _, frame := range result.Frames {
			if marked := strings.Contains(strings.Split(log, "\n")[frame.LogLine-1], " ? "); frame.Unreliable != marked {
				t.Errorf("unreliable is %v for line %d", frame.Unreliable, frame.LogLine)
			}
		}
		result.Frames = slices.DeleteFunc(result.Frames, func(f report.Frame) bool { return f.Unreliable })
		if got := result.linesIn(driverSource); !slices.Equal(got, want) {
			t.Errorf("the lines are %v, want %v\n%s\n%q", got, want, log, result.Warnings)
		}
	}
	if result := check(t, log, driverSource, "", "-e", buildDriver(t, headers, "-DLONGER")); !result.warns("does not fit") {
		t.Errorf("another build gives the warnings %q", result.Warnings)
	}
}

// The kernel of an arm64 board tells of a program's crash by its registers.
func TestBoardsReportOfACrash(t *testing.T) {
	t.Parallel()
	const source = "testdata/misuse.c"
	program := testbed.AArch64.Build(t, source, "-g")
	out := testbed.ARM64Board.Run(t, map[string]string{"/bin/misuse": program}, "echo 1 >/proc/sys/debug/exception-trace; misuse || dmesg >log")
	log := string(testbed.Read(t, filepath.Join(out, "log")))
	check(t, log, source, "store main", "-e", program)
	check(t, log, source, "store main", "--symbols", filepath.Dir(program))
	check(t, log, source, "", "-e", testbed.AArch64.Build(t, source, "-g", "-fstack-protector-all"))
}
