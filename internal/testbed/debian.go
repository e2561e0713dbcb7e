package testbed

import (
	"strings"
	"testing"
)

// Unpacked returns a folder that holds the files of some Debian packages, for
// any of Debian's architectures. It downloads them on first use, under build/,
// and installs nothing.
func Unpacked(t testing.TB, architecture string, packages ...string) string {
	t.Helper()
	Need(t, "apt-get", "dpkg-deb")
	root := Root("build", "debian", architecture+"-"+strings.Join(packages, "-"))
	args := []string{"flock", Write(t, root+".lock", ""), "sh", Root("internal", "testbed", "testdata", "unpack.sh"), root, architecture}
	Command{Args: append(args, packages...)}.Output(t)
	return root
}
