package main

var nowhere *int

//go:noinline
func store(value int) {
	*nowhere = value // @store
}

func main() {
	store(1) // @main
}
