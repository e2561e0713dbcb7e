package main

// #include <stdlib.h>
// __attribute__((noinline)) void give_up(void) { abort(); }
import "C"

//go:noinline
func call() {
	C.give_up() // @call
}

func main() {
	call() // @main
}
