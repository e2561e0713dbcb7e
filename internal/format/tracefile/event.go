package tracefile

import "encoding/binary"

// Op is what an event says.
type Op uint8

// The ops.
const (
	// Return ends the innermost open call.
	Return Op = iota
	// Enter begins a call; its operand is the site.
	Enter
	// Unwind ends as many calls as its operand says, which did not return.
	Unwind
	// End is the end of the thread.
	End
	// Arguments follows the Enter of the innermost open call, and Result precedes its Return. See Event.Record.
	Arguments
	Result
)

// recordBase starts the numbers that, in the place of a site's, give a record's size.
const recordBase = 1 << 27

// Event is one step of a thread.
type Event struct {
	// Ticks have passed since the event before.
	Ticks   uint64
	Operand uint32
	Op      Op
}

// Record returns the values that an Arguments or Result event carries, which a Layout describes. data is what the
// event was decoded from, or any bytes that end with that: the operand is how far the event is from the end.
func (e Event) Record(data []byte) []byte {
	data = data[len(data)-int(e.Operand):]
	_, end := decodeEvent(data)
	_, head := binary.Uvarint(data)
	_, operand := binary.Uvarint(data[head:])
	return data[head+operand : end]
}

// AppendRecord appends an Arguments or Result event.
func AppendRecord(data []byte, op Op, record []byte) []byte {
	return append(binary.AppendUvarint(append(data, 1), recordBase+uint64(len(record))<<1+uint64(op-Arguments)), record...)
}

// AppendEvent appends the bytes of an event that has no record.
func AppendEvent(data []byte, e Event) []byte {
	if e.Op == Return {
		return binary.AppendUvarint(data, e.Ticks<<1)
	}
	data = binary.AppendUvarint(data, e.Ticks<<1|1)
	if e.Op != Enter {
		data = append(data, 0)
	}
	return binary.AppendUvarint(data, uint64(e.Operand))
}

// DecodeEvents fills events from the start of data. It returns those that it
// filled and the bytes that are left; none are filled if data holds no whole event.
func DecodeEvents(events []Event, data []byte) ([]Event, []byte) {
	at := 0
	for i := range events {
		// Nearly every event is one or two numbers of one or two bytes.
		if at+4 <= len(data) {
			head, rest, size := shortNumber(binary.LittleEndian.Uint32(data[at : at+4]))
			if size > 0 && head&1 == 0 {
				events[i], at = Event{Ticks: uint64(head >> 1)}, at+size
				continue
			}
			if site, _, siteSize := shortNumber(rest); size > 0 && site != 0 {
				events[i], at = Event{Ticks: uint64(head >> 1), Operand: site, Op: Enter}, at+size+siteSize
				continue
			}
		}
		event, size := decodeEvent(data[at:])
		if size == 0 {
			return events[:i], data[at:]
		}
		events[i], at = event, at+size
	}
	return events, data[at:]
}

// shortNumber reads a number from the low bytes of a word. It returns zeros if that has more than two.
func shortNumber(word uint32) (value, rest uint32, size int) {
	if word&0x80 == 0 {
		return word & 0x7f, word >> 8, 1
	}
	if word&0x8000 == 0 {
		return word&0x7f | word>>1&0x3f80, word >> 16, 2
	}
	return 0, 0, 0
}

// decodeEvent returns a size of zero if data does not start with a whole event.
func decodeEvent(data []byte) (Event, int) {
	head, size := binary.Uvarint(data)
	if size <= 0 || head&1 == 0 {
		return Event{Ticks: head >> 1}, max(size, 0)
	}
	op := Enter
	if size < len(data) && data[size] == 0 {
		op, size = Unwind, size+1
	}
	operand, n := binary.Uvarint(data[size:])
	if n <= 0 || operand>>32 != 0 {
		return Event{}, 0
	}
	switch {
	case op == Unwind && operand == 0:
		op = End
	case op == Enter && operand >= recordBase:
		length := int((operand - recordBase) >> 1)
		if length > len(data)-size-n {
			return Event{}, 0
		}
		op, operand, size = Arguments+Op(operand&1), uint64(len(data)), size+length
	}
	return Event{Ticks: head >> 1, Operand: uint32(operand), Op: op}, size + n
}

// Tally returns how many calls begin in some events, and how many ticks they span.
func Tally(data []byte) (calls, ticks uint64) {
	var buffer [512]Event
	for {
		var events []Event
		if events, data = DecodeEvents(buffer[:], data); len(events) == 0 {
			return calls, ticks
		}
		for _, e := range events {
			if ticks += e.Ticks; e.Op == Enter {
				calls++
			}
		}
	}
}

// Delay returns events that start with a call, with more ticks before it.
func Delay(data []byte, ticks uint64) []byte {
	event, size := decodeEvent(data)
	event.Ticks += ticks
	return append(AppendEvent(nil, event), data[size:]...)
}
