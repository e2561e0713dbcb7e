package testbed

import "testing"

// UClibc returns the toolchain of an ARM9 board: ARMv5 and uClibc in its default
// configuration, which has no threads. The first use builds the library under
// build/, which takes a minute or two.
func UClibc(t testing.TB) Toolchain {
	t.Helper()
	const archive = "/usr/src/uClibc-ng-1.0.35.tar.xz"
	Need(t, archive, ARMv5.CC[0], "make")
	root := Root("build", "uclibc")
	lock := Write(t, root+".lock", "")
	Command{
		Args:    []string{"flock", lock, "sh", Root("internal", "testbed", "testdata", "uclibc.sh"), archive, root},
		Timeout: 3 * commandTimeout,
	}.Output(t)
	return Toolchain{
		Name: "uclibc", Arch: ARMv5.Arch, Emulator: ARMv5.Emulator, Sysroot: root,
		CC: []string{ARMv5.CC[0], "-specs=" + root + "/specs"},
	}
}
