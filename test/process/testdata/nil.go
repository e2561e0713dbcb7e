// Command nil survives one nil dereference, and dies of the next.
package main

//go:noinline
func store(p *int) { *p = 1 }

func survive() {
	defer func() { _ = recover() }()
	store(nil)
}

func main() {
	survive()
	store(nil)
}
