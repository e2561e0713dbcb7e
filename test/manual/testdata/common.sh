# dump FILE COMMAND... leaves the core of a command in a file.
dump() {
	local file=$1
	shift
	(ulimit -c unlimited; "$@" || true) 2>/dev/null
	mv core* .dump
	mv .dump "$file"
}

# The tests of installing do these for real. Here a target need only exist.
make() { command make --dry-run -C "$ROOT" "$@" >/dev/null; }
go() { :; }
sudo() { :; }

# The readers' sleep gives a program time to hang, which on a busy machine takes more.
sleep() {
	until backtrail pid $! | grep -q deadlocked; do command sleep 0.1; done
}

trap 'kill $(jobs -p) 2>/dev/null' EXIT
