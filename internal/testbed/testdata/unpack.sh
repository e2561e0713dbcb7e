#!/bin/sh
# unpack.sh ROOT ARCHITECTURE PACKAGE...
set -eu
root=$1 architecture=$2
shift 2
[ ! -d "$root" ] || exit 0

work=$root.partial
rm -rf "$work"
mkdir -p "$work/lists/partial" "$work/root"
cd "$work"
: >status
# Lists of its own keep apt from changing anything on this machine.
apt="apt-get -qq -o APT::Architecture=$architecture -o APT::Architectures=$architecture -o APT::Sandbox::User=$(id -un)
	-o Dir::State::Lists=$work/lists -o Dir::State::Status=$work/status -o Dir::Cache=$work"
if [ "$architecture" = riscv64 ]; then
	# Debian 13 is the first release to have it.
	echo 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main' >sources.list
	apt="$apt -o Dir::Etc::SourceList=$work/sources.list -o Dir::Etc::SourceParts=$work/none"
fi
$apt update
$apt download "$@"
for package in *.deb; do
	dpkg-deb -x "$package" root
done
[ -e root/lib ] || ln -s usr/lib root/lib
mv root "$root"
rm -rf "$work"
