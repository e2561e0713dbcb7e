package cpu

// Jump is a direct jump or call.
type Jump struct {
	From, To uint64
	Call     bool
}

// Jumps appends the direct calls, and the direct jumps that may lead from one function to another. It errs towards too many.
func (c *Code) Jumps(jumps []Jump) []Jump {
	// A conditional jump leaves its function only for a part that was set far aside, or rarely as a tail call.
	const near = 256
	for _, thumb := range c.Arch.instructionSets() {
		for in := range c.sweep(c.Address, c.end(), thumb, nil) {
			to := in.target.address
			leaves := in.Flow == Calls || in.Flow == Jumps && (in.condition == 0 || to-in.Address+near > 2*near)
			if leaves && in.direct && c.from(to) != nil {
				jumps = append(jumps, Jump{in.Address, to, in.Flow == Calls})
			}
		}
	}
	return jumps
}
