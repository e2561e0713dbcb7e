package step

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/jsonline"
	"github.com/backtrail/backtrail/report"
)

// WriteJSON writes the walk on one line. Each step lists every slot, so only one is in memory at a time.
func (w *Walk) WriteJSON(out io.Writer) error {
	stream := bufio.NewWriter(out)
	var part bytes.Buffer
	write := func(opening string, value any, unwanted string) error {
		part.Reset()
		if err := jsonline.Write(&part, value); err != nil {
			return err
		}
		_, err := fmt.Fprintf(stream, "%s%s", opening, bytes.TrimSuffix(part.Bytes(), []byte(unwanted)))
		return err
	}
	if err := write("", w.Summary, "}\n"); err != nil {
		return err
	}
	fmt.Fprint(stream, `,"steps":[`)
	separator := ""
	for _, s := range w.Steps {
		s.State = s.after.state(s.written)
		if err := write(separator, s, "\n"); err != nil {
			return err
		}
		separator = ","
	}
	fmt.Fprintln(stream, "]}")
	return stream.Flush()
}

// state spells a moment out, given the slots that have just been written.
func (m *moment) state(written []report.Address) State {
	state := State{Registers: report.Registers{}, Slots: []Slot{}}
	for _, register := range m.arch.Display {
		state.Registers[m.arch.RegisterNames[register]] = report.Address(m.registers.Value(register))
	}
	for _, f := range m.frames {
		for _, slot := range f.slots {
			state.Slots = append(state.Slots, Slot{
				Slot: slot, Function: f.function, Offset: m.offsetOf(&slot), Changed: slices.Contains(written, slot.Address),
				Callee: f.call.depth > 0, Depth: f.call.depth,
			})
		}
	}
	return state
}
