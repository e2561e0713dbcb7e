package testbed

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Board is a small machine in QEMU with a real Linux kernel, BusyBox and glibc,
// all taken from Debian's installer.
type Board struct {
	// Arch is as a report and Go name it.
	Arch string
	// debian is the installer's name for it, and kernel a pattern for its kernel's file.
	debian, kernel string
	console        string
	emulator       []string
}

// The boards. The AArch64 one also runs static 32-bit programs.
var (
	ARMBoard   = Board{"arm", "armhf", "text/*/*/vmlinuz", "ttyAMA0", []string{"qemu-system-arm", "-M", "virt", "-cpu", "cortex-a15"}}
	ARM64Board = Board{"arm64", "arm64", "text/*/*/linux", "ttyAMA0", []string{"qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a53"}}
	MIPSBoard  = Board{"mipsle", "mipsel", "malta/vmlinuz-*", "ttyS0", []string{"qemu-system-mipsel", "-M", "malta", "-vga", "none"}}
	RISCVBoard = Board{"riscv64", "riscv64", "text/*/*/linux", "ttyS0", []string{"qemu-system-riscv64", "-M", "virt"}}
)

const boardInit = `#!/bin/sh
export PATH=/bin:/sbin:/usr/bin:/usr/sbin BACKTRAIL_CACHE=off
mount -t proc proc /proc
mount -t devtmpfs dev /dev
cd /out
sh -e /script </dev/null >/log 2>&1
status=$?
dmesg -n 1
cat /log
echo "@status $status"
tar -c . | base64
echo @end
reboot -f
`

// Run boots the board and runs a shell script there, which must succeed, in the
// folder /out. It returns a copy of that folder. backtrail is on the board's PATH;
// files maps more paths on the board to the files or folders to put there.
func (b Board) Run(t testing.TB, files map[string]string, script string) (out string) {
	t.Helper()
	Need(t, b.emulator[0], "cpio")
	kernel := b.findKernel(t)
	root := filepath.Join(t.TempDir(), "root")
	Output(t, "cp", "-a", b.userland(t, filepath.Dir(kernel)), root)
	Write(t, filepath.Join(root, "init"), boardInit)
	Write(t, filepath.Join(root, "script"), script)
	Output(t, "cp", BinaryFor(t, "linux", b.Arch), filepath.Join(root, "bin")+"/")
	for path, source := range files {
		Output(t, "sh", "-ec", `mkdir -p "$(dirname "$2")"; cp -aT "$1" "$2"`, "sh", source, filepath.Join(root, path))
	}
	Command{Args: []string{"sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd"}, Dir: root}.Output(t)

	console := Output(t, slices.Concat(b.emulator, []string{
		"-m", "256", "-nographic", "-nic", "none", "-no-reboot",
		"-kernel", kernel, "-initrd", filepath.Join(root, "..", "initrd"),
		"-append", "console=" + b.console + " quiet panic=-1 cryptomgr.notests",
	})...)
	log, rest, _ := strings.Cut(strings.ReplaceAll(console, "\r", ""), "@status ")
	status, rest, _ := strings.Cut(rest, "\n")
	encoded, _, _ := strings.Cut(rest, "@end")
	archive, err := base64.StdEncoding.DecodeString(encoded)
	if status != "0" || err != nil {
		t.Fatalf("the script on the %s board ended with status %q (%v):\n%s", b.Arch, status, err, log)
	}
	out = t.TempDir()
	Command{Args: []string{"tar", "-x"}, Dir: out, Stdin: string(archive)}.Output(t)
	return out
}

// findKernel takes that of Debian 12, or for RISC-V, which it lacks, fetches that of Debian 13.
func (b Board) findKernel(t testing.TB) string {
	t.Helper()
	root := "/"
	if b.Arch == RISCV.Arch {
		root = Unpacked(t, b.debian, "debian-installer-13-netboot-riscv64")
	}
	kernels, _ := filepath.Glob(filepath.Join(root, "usr/lib/debian-installer/images/*", b.debian, b.kernel))
	if len(kernels) == 0 {
		Skip(t, "Debian's installer for "+b.debian+" is not installed")
	}
	return kernels[0]
}

// userland unpacks BusyBox and its libraries under build/, once.
func (b Board) userland(t testing.TB, images string) string {
	t.Helper()
	const script = `[ -e "$1" ] && exit
rm -rf "$1.new"; mkdir "$1.new"; cd "$1.new"
mkdir proc dev out tmp
zcat "$2" >../"$3".cpio
applets=$(cpio --quiet -tv <../"$3".cpio | awk '$NF ~ /busybox$/ { print $9 }')
set -f
libraries='lib/ld[-.]* lib/*/ld[-.]* lib/*/libc.so.6 lib/*/libresolv.so.2'
cpio --quiet -id $applets $libraries $(printf 'usr/%s ' $libraries) <../"$3".cpio
for folder in bin sbin lib; do [ -e $folder ] || ln -s usr/$folder $folder; done
rm ../"$3".cpio; chmod 755 .; chmod 1777 tmp; mv "$1.new" "$1"`
	root := Root("build", "board", b.debian)
	lock := Write(t, root+".lock", "")
	if _, err := os.Stat(root); err != nil {
		Output(t, "flock", lock, "sh", "-ec", script, "sh", root, filepath.Join(images, "initrd.gz"), b.debian)
	}
	return root
}
