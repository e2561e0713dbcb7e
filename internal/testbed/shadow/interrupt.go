package shadow

import "fmt"

// Interrupt lets the program handle a signal where it stands, and stops it there again.
// The handler must end by calling a function at the given address: before that, it may run the same code.
func (p *Program) Interrupt(signal int, done uint64) {
	p.runTo(done, fmt.Sprintf("vCont;C%02x", signal))
	p.runTo(p.registers.Value(p.arch.PC), "c")
	clear(p.pages)
}

func (p *Program) runTo(address uint64, request string) {
	breakpoint := fmt.Sprintf("0,%x,4", address)
	p.stub.Ask("Z" + breakpoint)
	if signal := p.stub.Resume(request); signal != trap {
		p.t.Fatalf("on the way from %#x to %#x, the program got signal %d", p.registers.Value(p.arch.PC), address, signal)
	}
	p.stub.Ask("z" + breakpoint)
}
