// Faults in Go or in C, and recovers or not.
package main

// static void fault(int *nowhere) { *(volatile int *)nowhere = 1; }
import "C"

import "os"

var nowhere *int

func recovers(then func()) {
	defer func() {
		_ = recover()
		then()
	}()
	*nowhere = 1
}

func main() {
	recovers(func() {})
	switch os.Args[1] {
	case "in_c":
		C.fault(nil)
	case "exits_in_defer":
		recovers(func() { os.Exit(2) })
	case "panics_later":
		panic("unrelated")
	}
	os.Exit(2)
}
