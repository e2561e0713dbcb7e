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
)

// Event is one step of a thread.
type Event struct {
	// Ticks have passed since the event before.
	Ticks   uint64
	Operand uint32
	Op      Op
}

// AppendEvent appends an event's bytes.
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
	for i := range events {
		if len(data) >= 4 {
			// Nearly every event is one or two numbers of one or two bytes, and
			// which it is cannot be predicted, so these are read with no branch.
			word := binary.LittleEndian.Uint32(data)
			head, headSize, headIsLong := shortNumber(word)
			site, siteSize, siteIsLong := shortNumber(word >> (8 * headSize & 31))
			enter := head & 1
			if headIsLong|enter&(siteIsLong|(site-1)>>31) == 0 {
				events[i] = Event{Ticks: uint64(head >> 1), Operand: site & -enter, Op: Op(enter)}
				data = data[headSize+siteSize&-enter:]
				continue
			}
		}
		event, size := decodeEvent(data)
		if size == 0 {
			return events[:i], data
		}
		events[i], data = event, data[size:]
	}
	return events, data
}

// shortNumber reads a number from the low bytes of a word. isLong is 1 if it has more than two.
func shortNumber(word uint32) (value, size, isLong uint32) {
	more := word >> 7 & 1
	return word&0x7f | word>>1&0x3f80&-more, 1 + more, word >> 15 & more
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
	if op == Unwind && operand == 0 {
		op = End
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

// SkipCalls returns events without their first n calls. The first that is kept
// takes over the ticks of those that are not, and earlier ticks besides.
func SkipCalls(data []byte, n, earlier uint64) []byte {
	for {
		event, size := decodeEvent(data)
		if size == 0 {
			return nil
		}
		data, earlier = data[size:], earlier+event.Ticks
		if event.Op == Enter {
			if n == 0 {
				event.Ticks = earlier
				return append(AppendEvent(nil, event), data...)
			}
			n--
		}
	}
}
