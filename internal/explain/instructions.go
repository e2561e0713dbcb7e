package explain

import (
	"fmt"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
)

const (
	// neighbours is how many instructions are shown on each side of the current one.
	neighbours = 5
	// maxFunctionSize bounds the code that is decoded to reach a pc.
	maxFunctionSize = 1 << 20
)

// Instruction is one line of disassembly.
type Instruction struct {
	Address uint64
	Text    string
	Line    int
	// Current marks the one that faulted or, in a caller, the call.
	Current bool
}

// Instructions returns the one that a frame is at, among its neighbours.
func (in *Inspector) Instructions(frame *unwind.Frame) []Instruction {
	lines, ok := in.listings.Load(frame.PC)
	if !ok {
		lines, _ = in.listings.LoadOrStore(frame.PC, in.disassemble(frame))
	}
	return lines.([]Instruction)
}

func (in *Inspector) disassemble(frame *unwind.Frame) []Instruction {
	before, _ := in.leadUp(frame)
	address := frame.PC.Address()
	if len(before) > 0 {
		address = before[max(len(before)-1-neighbours, 0)].Address
	}
	limit := ^uint64(0)
	if frame.Module != nil {
		if _, end, ok := frame.Module.Image().Extent(frame.Offset()); ok {
			limit = end + frame.Module.Bias
		}
	}
	var lines []Instruction
	for after := 0; !frame.Entry && after < neighbours && address < limit && in.kindAt(address) == Code; {
		size, text := in.snap.Arch.Disassemble(in.codeAt(address), frame.PC.Place().At(address), in.Label)
		if size == 0 {
			break
		}
		line := Instruction{Address: address, Text: text, Current: frame.PC.Lookup()-address < uint64(size)}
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

func (in *Inspector) codeAt(address uint64) []byte {
	return snapshot.Read(in.snap, address, cpu.MaxInstructionSize)
}

// Label names the target of a call or jump.
func (in *Inspector) Label(target uint64) string {
	if m := in.snap.ModuleAt(target); m != nil {
		if s, ok := m.Image().Symbols().At(target - m.Bias); ok && target-m.Bias == s.Address {
			return names.Short(symbol.Demangle(s.Name))
		} else if ok {
			return fmt.Sprintf("%#x <%s>", target, withOffset(names.Short(symbol.Demangle(s.Name)), target-m.Bias-s.Address))
		}
	}
	return ""
}

// leadUp decodes a frame's function from its start. It returns the instructions
// up to and including the current one, and those after it; or nothing, if
// data among the code makes them miss the pc.
func (in *Inspector) leadUp(frame *unwind.Frame) (through, after []cpu.Instruction) {
	if frame.Module == nil || frame.Entry {
		return nil, nil
	}
	start, end, ok := frame.Module.Image().Extent(frame.Offset())
	if !ok || end-start > maxFunctionSize {
		return nil, nil
	}
	all := in.decode(frame.PC.Place().At(start+frame.Module.Bias), end+frame.Module.Bias)
	for i := range all {
		if pc := frame.PC.Address(); frame.PC.IsReturn() && all[i].End() == pc || !frame.PC.IsReturn() && all[i].Address == pc {
			return all[:i+1], all[i+1:]
		}
	}
	return nil, nil
}

func (in *Inspector) decode(start cpu.Place, end uint64) (all []cpu.Instruction) {
	for address := start.Address; address < end; {
		instruction, ok := in.snap.Arch.Decode(in.codeAt(address), start.At(address))
		if !ok && !in.snap.Arch.LoadsLiterals {
			break
		}
		if !ok {
			// ARM keeps constants among its instructions.
			instruction = cpu.Instruction{Address: address, Size: int(in.snap.Arch.Set(start.Mode).Alignment), Flow: cpu.Traps}
		}
		all, address = append(all, instruction), instruction.End()
	}
	return all
}
