package testbed

import (
	"fmt"
	"testing"
)

// Python is a large real program with debug info.
const Python = "/usr/bin/python3.11d"

const pythonThreads = `
import os, sys, threading, time
# A thread then keeps the interpreter's lock from its release of the semaphore to its sleep.
sys.setswitchinterval(3600)

def descend(depth):
    if depth == 0:
        asleep.release()
        time.sleep(3600)
    return list(map(descend, [depth - 1]))

def status_of(thread):
    with open(f"/proc/self/task/{thread.native_id}/stat") as file:
        return file.read()
asleep = threading.Semaphore(0)
for i in range(%[1]d):
    threading.Thread(target=descend, args=(5,), daemon=True).start()
for i in range(%[1]d):
    asleep.acquire()
for thread in threading.enumerate()[1:]:
    while ") S " not in status_of(thread):
        time.sleep(0.001)
print("ready", flush=True)
%[2]s
`

// PythonThreads returns the command line of a python3.11d that puts some threads
// to sleep about 70 frames deep, prints "ready", and runs a last statement, such
// as "os.abort()" or "sys.stdin.read()".
func PythonThreads(t testing.TB, threads int, last string) []string {
	t.Helper()
	Need(t, Python)
	return []string{Python, "-c", fmt.Sprintf(pythonThreads, threads, last)}
}
