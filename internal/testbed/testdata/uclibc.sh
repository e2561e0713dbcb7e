#!/bin/sh
# Builds uClibc for little-endian ARMv5 EABI, otherwise in its default configuration:
# no threads, no backtrace(), stripped. Usage: uclibc.sh SOURCE.tar.xz SYSROOT
set -eu
archive=$1 root=$2 triple=arm-linux-gnueabi
[ -e "$root/specs" ] && exit
work=$root.work
rm -rf "$root" "$work"
mkdir -p "$work" "$root/usr/include"
for headers in linux asm asm-generic; do
	ln -s "/usr/$triple/include/$headers" "$root/usr/include/"
done
tar -xf "$archive" -C "$work" --strip-components=1
cd "$work"

build() { MAKEFLAGS='' nice make -s ARCH=arm CROSS_COMPILE=$triple- PREFIX="$root" "$@"; }
build defconfig
# Debian's compiler writes only GNU hash tables, and under QEMU the loader would read the host's cache.
cat >>.config <<END
CONFIG_ARM_EABI=y
ARCH_WANTS_LITTLE_ENDIAN=y
# ARCH_WANTS_BIG_ENDIAN is not set
# UCLIBC_HAS_FPU is not set
# HARDWIRED_ABSPATH is not set
# LDSO_CACHE_SUPPORT is not set
LDSO_GNU_HASH_SUPPORT=y
KERNEL_HEADERS="$root/usr/include"
RUNTIME_PREFIX="/"
DEVEL_PREFIX="/usr/"
END
yes '' | build oldconfig
build -j"$(nproc)"
build install
cd /
rm -rf "$work"

# The specs point Debian's glibc cross compiler at this library alone.
gcc=$(dirname "$($triple-gcc -print-libgcc-file-name)")
lib=$root/usr/lib
cat >"$root/specs" <<END
*cpp:
+ -nostdinc -isystem $root/usr/include -isystem $gcc/include

*startfile:
%{!shared:$lib/%{pie:S}crt1.o} $lib/crti.o $gcc/crtbegin%{shared|pie:S}.o

*endfile:
$gcc/crtend%{shared|pie:S}.o $lib/crtn.o

*link_libgcc:
-L$lib -L$root/lib

*libgcc:
$gcc/libgcc.a $gcc/libgcc_eh.a

*link:
+ -nostdlib -rpath-link $root/lib %{!static:%{!shared:-dynamic-linker /lib/ld-uClibc.so.0}}

*self_spec:
+ %{!pie:%{!shared:-no-pie}} %{!fpie:%{!fPIE:%{!fpic:%{!fPIC:-fno-pie}}}}

END
