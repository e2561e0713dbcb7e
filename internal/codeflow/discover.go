package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

// discovery is the work left in marking a function's instructions, blocks and data.
// It passes calls late, by when it knows of any data that follows them, and reads
// tables last, by when it knows of any code that follows those.
type discovery struct {
	*analysis
	jumps, afterCalls []uint64
	tables            []pendingTable
}

// pendingTable is what is still to be read of the table of the jump at an address.
type pendingTable struct {
	cpu.SwitchTable
	jump uint64
}

// discover marks all that some entries lead to.
func (a *analysis) discover(entries []entry) {
	d := discovery{analysis: a}
	for _, e := range entries {
		d.lead(e.address)
	}
	for {
		var address uint64
		switch {
		case len(d.jumps) > 0:
			address, d.jumps = d.jumps[len(d.jumps)-1], d.jumps[:len(d.jumps)-1]
		case len(d.afterCalls) > 0:
			address, d.afterCalls = d.afterCalls[0], d.afterCalls[1:]
		case len(d.tables) > 0:
			if t := &d.tables[0]; !d.takeCase(t) {
				d.tables = d.tables[1:]
			}
			continue
		default:
			return
		}
		d.markRun(address)
	}
}

// lead starts a block at an address.
func (d *discovery) lead(address uint64) {
	if d.holds(address) && !d.has(address, settled|leader) {
		d.set(address, 1, leader)
		d.jumps = append(d.jumps, address)
	}
}

// takeCase reads the next entry of a table, if it has one.
func (d *discovery) takeCase(t *pendingTable) bool {
	if len(t.Targets) == 0 || t.EntrySize > 0 && d.has(t.Start, first) || t.Open && !d.holds(t.Targets[0]) {
		return false
	}
	if d.cases == nil {
		d.cases = map[uint64][]uint64{}
	}
	d.set(t.Start, t.EntrySize, covered|data)
	d.cases[t.jump] = append(d.cases[t.jump], t.Targets[0])
	d.lead(t.Targets[0])
	t.Start, t.Targets = t.Start+t.EntrySize, t.Targets[1:]
	return true
}

// markRun marks instructions up to an end or a call.
func (d *discovery) markRun(address uint64) {
	p := &d.scratch
	p.at, p.block = d.start.At(address), 0
	var in cpu.Instruction
	for d.holds(p.at.Address) && !d.has(p.at.Address, first|data) && d.fetch(p, &in) {
		d.steps++
		d.set(in.Address, uint64(in.Size), covered)
		d.set(in.Address, 1, first)
		d.fresh = append(d.fresh, in.Address)
		if address, size := d.literalOf(&in); size > 0 && !d.has(address, first) {
			d.set(address, size, covered|data)
		}
		isJump := d.markTargets(&in)
		switch {
		case d.noReturn[in.Address], in.Ends(), isJump && in.Condition == cpu.Always:
			return
		case in.Flow != cpu.Calls:
			continue
		case in.Condition != cpu.Always || d.comesBack(&in, d.calleeOf(&in)) && !d.endsAt(in.End()):
			d.set(in.Address, 1, continues)
			d.afterCalls = append(d.afterCalls, in.End())
		}
		return
	}
}

// markTargets follows up an instruction if it is a jump, and reports whether it is.
func (d *discovery) markTargets(in *cpu.Instruction) bool {
	if t := d.tableAfter(in, d.start.Mode); len(t.Targets) > 0 {
		d.tables = append(d.tables, pendingTable{t, in.Address})
		for !t.Open && d.takeCase(&d.tables[len(d.tables)-1]) {
			continue
		}
		return true
	}
	targets, isJump := d.targets(in)
	for _, target := range targets {
		d.lead(target)
	}
	return isJump
}

// endsAt reports whether a function without bounds must end, because another starts.
func (a *analysis) endsAt(address uint64) bool {
	if a.bounded {
		return false
	}
	next := a.pastPadding(a.start.At(address))
	if !a.Arch.CallPushes() {
		return a.startsFunction(next)
	}
	return a.branchIndex().isCalled(cpu.Place{Address: next})
}

// targets returns where in the function an instruction may jump to, if it is a jump.
func (a *analysis) targets(in *cpu.Instruction) (targets []uint64, isJump bool) {
	if in.Flow != cpu.Jumps && in.Flow != cpu.Calls {
		return nil, false
	}
	if cases := a.cases[in.Address]; cases != nil {
		return cases, true
	}
	isJump = in.Flow == cpu.Jumps
	if in.Direct && in.Target.Mode == a.start.Mode && a.holds(in.Target.Address) {
		if !isJump && a.Arch.Set(a.start.Mode).JumpReach != 0 && in.Target != a.start {
			isJump = a.bounded || a.calleeOf(in).jumps
		}
		if isJump {
			a.oneTarget[0] = in.Target.Address
			return a.oneTarget[:], true
		}
	}
	return nil, isJump
}
