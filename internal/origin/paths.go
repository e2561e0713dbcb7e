package origin

import (
	"path"
	"strings"
)

// Paths are in the form that normal gives.

// runtimeLibraries are names without a suffix or a version.
const runtimeLibraries list = " libc libm libdl librt libpthread libuclibc ld ld64 libgcc_s libgcc_s_seh libgcc_s_dw2 libgcc_s_sjlj" +
	" libunwind libstdc++ libc++ libc++abi libc++_shared libwinpthread libstd libgomp libomp" +
	" libasan libhwasan liblsan libtsan libubsan libclang_rt [vdso]" +
	" ntdll kernel32 kernelbase ucrtbase ucrtbased msvcrt wow64 wow64cpu "

// versionedRuntimes start names that go on with a version, as msvcp140d.dll does.
const versionedRuntimes list = " vcruntime msvcp msvcr "

// installed start the paths of what the system's package manager has installed.
const installed list = " /lib/ /lib32/ /lib64/ /bin/ /sbin/ /usr/lib /usr/bin/ /usr/sbin/ /system/ /apex/ /nix/store/ /gnu/store/ "

func isInstalled(file string) bool {
	_, onDrive, _ := strings.Cut(file, ":")
	return installed.matches(file, strings.HasPrefix) || strings.HasPrefix(onDrive, "/windows/")
}

func ofLibrary(library, program string) Origin {
	if library == "" {
		return Own
	}
	name, _, _ := strings.Cut(path.Base(library), ".")
	// After a dash comes a version, a hash or the loader's CPU: libc-2.28.so, libstd-5f1c.so, ld-linux.so.
	stem, rest, dashed := strings.Cut(name, "-")
	isVersion := !dashed || stem == "ld" || strings.Trim(rest, "0123456789abcdef") == ""
	switch {
	case isVersion && runtimeLibraries.has(stem) || versionedRuntimes.matches(name, strings.HasPrefix):
		return Runtime
	// A program that is installed has its own libraries among the system's, and nothing tells them apart.
	case isInstalled(library) && !isInstalled(program):
		return Dependency
	}
	return Own
}

const (
	runtimeFolders list = " /include/c++/ /c++/v1/ /libstdc++-v3/ /libcxx/ /libcxxabi/ /libunwind/src/ /libgcc/ /libsanitizer/ /compiler-rt/" +
		" /lib/gcc/ /lib/gcc-cross/ /lib/clang/ /sysdeps/ /mingw-w64-crt/" +
		" /vc/tools/msvc/ /vc/include/ /vctools/crt/ /minkernel/crts/ /include/ucrt/" +
		" /library/core/src/ /library/std/src/ /library/alloc/src/ /rustlib/src/ /rust/deps/ /usr/local/go/ "
	// runtimeSources name the top folders of the C libraries, which may go on with a version.
	runtimeSources list = " glibc musl uclibc uclibc-ng newlib "

	dependencyFolders list = " /usr/include/ /usr/local/include/ /usr/lib/ /nix/store/ /mingw32/include/ /mingw64/include/" +
		" /.conan/data/ /.conan2/p/ /vcpkg/ /vcpkg_installed/ /_deps/" +
		" /cargo/registry/ /.cargo/registry/ /registry/src/index.crates.io- /cargo/git/ /.cargo/git/ /pkg/mod/ "
)

func ofFile(file string) Origin {
	rooted := "/" + file
	switch {
	case file == "":
		return Own
	case runtimeFolders.matches(rooted, strings.Contains), strings.HasPrefix(file, "/rustc/"), strings.HasPrefix(file, "/usr/src/rustc-"):
		return Runtime
	case dependencyFolders.matches(rooted, strings.Contains), strings.Contains(file, "/windows kits/"), isCrossHeader(file):
		return Dependency
	}
	return Own
}

// isCrossHeader knows paths such as /usr/aarch64-linux-gnu/include/stdio.h.
func isCrossHeader(file string) bool {
	rest, inUsr := strings.CutPrefix(file, "/usr/")
	triple, rest, _ := strings.Cut(rest, "/")
	return inUsr && strings.Contains(triple, "-") && strings.HasPrefix(rest, "include/")
}

// inCLibrarySource reports whether a file is in a folder such as glibc-2.36.
func inCLibrarySource(file string) bool {
	for folder := range strings.SplitSeq(path.Dir(file), "/") {
		if runtimeSources.has(strings.TrimRight(folder, "0123456789.-")) {
			return true
		}
	}
	return false
}
