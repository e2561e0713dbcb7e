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
	// debian is the installer's name for it, and kernel that of its kernel's file.
	debian, kernel string
	emulator       []string
}

// The boards. The 64-bit one also runs static 32-bit programs.
var (
	ARMBoard   = Board{"arm", "armhf", "vmlinuz", []string{"qemu-system-arm", "-cpu", "cortex-a15"}}
	ARM64Board = Board{"arm64", "arm64", "linux", []string{"qemu-system-aarch64", "-cpu", "cortex-a53"}}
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
poweroff -f
`

// Run boots the board and runs a shell script there, which must succeed, in the
// folder /out. It returns a copy of that folder. backtrail is on the board's PATH;
// files maps more paths on the board to the files or folders to put there.
func (b Board) Run(t testing.TB, files map[string]string, script string) (out string) {
	t.Helper()
	images := filepath.Join("/usr/lib/debian-installer/images/12", b.debian, "text/debian-installer", b.debian)
	Need(t, b.emulator[0], "cpio", filepath.Join(images, b.kernel))
	root := filepath.Join(t.TempDir(), "root")
	Output(t, "cp", "-a", b.userland(t, images), root)
	Write(t, filepath.Join(root, "init"), boardInit)
	Write(t, filepath.Join(root, "script"), script)
	Output(t, "cp", BinaryFor(t, "linux", b.Arch), filepath.Join(root, "bin"))
	for path, source := range files {
		Output(t, "sh", "-ec", `mkdir -p "$(dirname "$2")"; cp -aT "$1" "$2"`, "sh", source, filepath.Join(root, path))
	}
	Command{Args: []string{"sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd"}, Dir: root}.Output(t)

	console := Output(t, slices.Concat(b.emulator, []string{
		"-M", "virt", "-m", "256", "-nographic", "-nic", "none", "-no-reboot",
		"-kernel", filepath.Join(images, b.kernel), "-initrd", filepath.Join(root, "..", "initrd"),
		"-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests",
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

// userland unpacks BusyBox and its libraries under build/, once.
func (b Board) userland(t testing.TB, images string) string {
	t.Helper()
	const script = `[ -e "$1" ] && exit
rm -rf "$1.new"; mkdir "$1.new"; cd "$1.new"
mkdir proc dev out tmp
zcat "$2" >../"$3".cpio
applets=$(cpio --quiet -tv <../"$3".cpio | awk '$NF ~ /busybox$/ { print $9 }')
set -f
cpio --quiet -id $applets 'lib/ld-*' 'lib/*/ld-*' 'lib/*/libc.so.6' 'lib/*/libresolv.so.2' <../"$3".cpio
rm ../"$3".cpio; chmod 755 .; chmod 1777 tmp; mv "$1.new" "$1"`
	root := Root("build", "board", b.debian)
	lock := Write(t, root+".lock", "")
	if _, err := os.Stat(root); err != nil {
		Output(t, "flock", lock, "sh", "-ec", script, "sh", root, filepath.Join(images, "initrd.gz"), b.debian)
	}
	return root
}
