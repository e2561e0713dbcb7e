package anatomy

import (
	"fmt"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

const (
	// neighbours is how many instructions are shown on each side of the current one.
	neighbours = 5
	// maxFunctionSize bounds the code that is decoded to reach a pc.
	maxFunctionSize = 1 << 20
)

// Instructions returns the one that a frame is at, among its neighbours.
func (p *Process) Instructions(frame *unwind.Frame) []report.Instruction {
	return p.listings.Get(frame.PC, func(cpu.PC) []report.Instruction { return p.disassemble(frame) })
}

func (p *Process) disassemble(frame *unwind.Frame) []report.Instruction {
	before, _ := p.LeadUp(frame)
	address := frame.PC.Address()
	if len(before) > 0 {
		address = before[max(len(before)-1-neighbours, 0)].Address
	}
	limit, current := ^uint64(0), frame.PC.Lookup()
	if frame.Module != nil {
		current = frame.Offset() + frame.Module.Bias
		if _, end, ok := frame.Module.Image().Extent(frame.Offset()); ok {
			limit = end + frame.Module.Bias
		}
	}
	var lines []report.Instruction
	for after := 0; !frame.Entry && after < neighbours && address < limit && p.KindAt(address) == report.RegionCode; {
		size, text := p.snap.Arch.Disassemble(p.codeAt(address), frame.PC.Place().At(address), p.Label)
		if size == 0 {
			break
		}
		line := report.Instruction{Address: report.Address(address), Text: text, Current: current-address < uint64(size)}
		if m := frame.Module; m != nil {
			if chain := m.Image().Symbols().Lookup(address-m.Bias, nil); len(chain) > 0 {
				line.Line = chain[0].Line
			}
		}
		if address > frame.PC.Lookup() {
			after++
		}
		lines, address = append(lines, line), address+uint64(size)
	}
	return lines
}

func (p *Process) codeAt(address uint64) []byte {
	return snapshot.Read(p.snap, address, cpu.MaxInstructionSize)
}

// Label names the target of a call or jump.
func (p *Process) Label(target uint64) string {
	if m := p.snap.ModuleAt(target); m != nil {
		if s, ok := m.Image().Symbols().At(target - m.Bias); ok && target-m.Bias == s.Address {
			return p.Shorten(symbol.Demangle(s.Name))
		} else if ok {
			return fmt.Sprintf("%#x <%s>", target, withOffset(p.Shorten(symbol.Demangle(s.Name)), target-m.Bias-s.Address))
		}
	}
	return ""
}

// LeadUp decodes a frame's function from its start. It returns the instructions
// up to and including the current one, and those after it; or nothing, if
// data among the code makes them miss the pc.
func (p *Process) LeadUp(frame *unwind.Frame) (through, after []cpu.Instruction) {
	if frame.Module == nil || frame.Entry {
		return nil, nil
	}
	start, end, ok := frame.Module.Image().Extent(frame.Offset())
	if !ok || end-start > maxFunctionSize {
		return nil, nil
	}
	all := p.decode(frame.PC.Place().At(start+frame.Module.Bias), end+frame.Module.Bias)
	for i := range all {
		pc := frame.PC.Address()
		// An emulator may stop in a delay slot.
		holds := all[i].Address == pc || all[i].Address+p.snap.Arch.DelaySlot == pc && all[i].End() > pc
		if frame.PC.IsReturn() && all[i].End() == pc || !frame.PC.IsReturn() && holds {
			return all[:i+1], all[i+1:]
		}
	}
	return nil, nil
}

func (p *Process) decode(start cpu.Place, end uint64) (all []cpu.Instruction) {
	for address := start.Address; address < end; {
		instruction, ok := p.snap.Arch.Decode(p.codeAt(address), start.At(address))
		if !ok && !p.snap.Arch.LoadsLiterals {
			break
		}
		if !ok {
			// It may be one of the constants that are kept among the instructions.
			instruction = cpu.Instruction{Address: address, Size: int(p.snap.Arch.Set(start.Mode).Alignment), Flow: cpu.Traps}
		}
		all, address = append(all, instruction), instruction.End()
	}
	return all
}
