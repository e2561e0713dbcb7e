package facts

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
)

// maxContext is how much text on either side of a frame's numbers is read for its names.
const maxContext = 4096

// record is the stretch of a line that tells of one frame.
type record struct {
	start, end int
	// address may be nil. There are two offsets if one counts from the module and one from the function.
	address *Number
	offsets []Number
}

func readFrames(line string) []Frame {
	addresses, offsets := sortNumbers(line, readNumbers(line))
	records := split(line, addresses, offsets)
	frames := make([]Frame, 0, len(records))
	for _, r := range records {
		if frame, ok := r.read(line); ok {
			frame.InList = len(records) > 1
			frames = append(frames, frame)
		}
	}
	return frames
}

// sortNumbers keeps the offsets, and the addresses that the line does not call something else.
func sortNumbers(line string, numbers []Number) (addresses, offsets []Number) {
	labelled, hasPC := 0, false
	for _, n := range numbers {
		if n.Word != "" && (n.Separator != 0 || n.Role != cpus.NoRegister) {
			labelled++
		}
		hasPC = hasPC || n.Role == cpus.ProgramCounter
	}
	for i, n := range numbers {
		var next *Number
		if i+1 < len(numbers) && isJoint(line[n.End:numbers[i+1].Start]) {
			next = &numbers[i+1]
		}
		if n.Role == cpus.PerhapsProgramCounter && !hasPC && isPC(line[max(n.Start-reach, 0):n.Start], line[n.End:]) {
			n.Role = cpus.ProgramCounter
		}
		switch {
		case n.IsOffset:
			if labelOf(line[:n.Start]).Role == cpus.NoRegister {
				offsets = append(offsets, n)
			}
		case i+1 < len(numbers) && numbers[i+1].Value == n.Value && strings.HasPrefix(line[n.End:], ") ["): // Ruby says it twice.
		case next != nil && next.IsOffset, n.Role == cpus.OtherRegister, isOneOf(n.Word, "offset", "size", "id", "buildid", "build_id"):
		case i == 0 && next != nil && len(numbers) > 2 && strings.Contains(line[n.End:next.Start], ": "):
			return nil, nil // a row of a dump of memory
		case isCodeRegister(n.Role), n.Word == "", n.Separator == 0 && n.Role == cpus.NoRegister, next != nil, namesAddress(n.Word) && labelled < 4,
			n.Separator == ':' && labelled == 1:
			addresses = append(addresses, n)
		}
	}
	if slices.ContainsFunc(addresses, func(n Number) bool { return isCodeRegister(n.Role) }) {
		addresses = slices.DeleteFunc(addresses, func(n Number) bool { return !isCodeRegister(n.Role) })
	}
	return addresses, offsets
}

func isCodeRegister(role cpus.Role) bool {
	return role == cpus.ProgramCounter || role == cpus.ReturnAddress
}

// isPC goes by the text around a register that may be one: it follows word of a fault, or comes before the stack pointer.
func isPC(before, after string) bool {
	return strings.HasPrefix(strings.TrimLeft(after, " ,"), "sp") || ContainsAny(before, "segfault", "trap", "SIG", "ignal")
}

func namesAddress(label string) bool {
	return isOneOf(label, "addr", "address", "caller", "ret", "frame", "ip", "instruction_addr", "return_address")
}

// namesCode reports whether the text before an address says that it is one of code.
func namesCode(before string, label Label) bool {
	return isOneOf(label.Word, "by", "caller", "instruction_addr", "return_address") && (label.Separator != 0 || label.Word != "by" || !HasLetters(before[:label.start])) ||
		strings.HasSuffix(before, "alled from ") || strings.HasSuffix(before, "alled by ") || strings.HasSuffix(before, "eturn address ") || strings.HasSuffix(before, "function (ip: ")
}

// isJoint reports whether a text is no more than what stands between the items of a list.
func isJoint(text string) bool { return len(text) <= 8 && strings.Trim(text, " \t,;:|\"'[]<>-") == "" }

// split shares a line's numbers out among frames.
func split(line string, addresses, offsets []Number) []record {
	if len(offsets) == 2 && len(addresses) < 2 && isModule(subjectOf(line, offsets[0]).text) != isModule(subjectOf(line, offsets[1]).text) ||
		len(offsets) == 2 && len(addresses) < 2 && subjectOf(line, offsets[0]).enclosed != subjectOf(line, offsets[1]).enclosed {
		return []record{{end: len(line), address: ownAddress(addresses, offsets), offsets: offsets}}
	}
	if len(offsets) == 0 && len(addresses) > 1 && !isJoint(line[addresses[0].End:addresses[1].Start]) && addresses[0].Word == "" &&
		strings.Contains(line[:addresses[0].Start], "#") && !strings.ContainsAny(line[addresses[0].End:addresses[1].Start], "#]") {
		addresses = addresses[:1] // The others are a numbered frame's arguments.
	}
	paired := len(offsets) == 0 || len(offsets) == len(addresses)
	records := make([]record, len(offsets))
	if paired {
		records = make([]record, len(addresses))
	}
	for i := range records {
		r := &records[i]
		if i > 0 {
			r.start = records[i-1].end
		}
		if len(offsets) > 0 {
			r.offsets, r.end = offsets[i:i+1], offsets[i].End
		}
		if paired {
			r.address, r.end = &addresses[i], max(r.end, addresses[i].End)
		} else if len(offsets) == 1 {
			r.address = ownAddress(addresses, offsets)
		}
		closers, _ := Leading(line[r.end:], func(c byte) bool { return c == ')' || c == ']' || c == '>' })
		if r.end += len(closers); i == len(records)-1 {
			r.end = len(line)
		}
	}
	return records
}

// ownAddress picks a frame's address from among its stack pointer, arguments and the like, by the offset that it must end in.
func ownAddress(addresses, offsets []Number) *Number {
	for i, n := range addresses {
		if len(addresses) == 1 || offsets[0].Value >= pageSize && sharePageOffset(n.Value, offsets[0].Value) {
			return &addresses[i]
		}
	}
	return nil
}

const pageSize = 4096

func sharePageOffset(a, b uint64) bool { return (a-b)%pageSize == 0 }

func (r record) read(line string) (Frame, bool) {
	numbers := slices.Clone(r.offsets)
	if r.address != nil {
		numbers = append(numbers, *r.address)
	}
	slices.SortFunc(numbers, func(a, b Number) int { return a.Start - b.Start })
	first, last := numbers[0].Start, numbers[len(numbers)-1].End
	if first < r.start {
		return Frame{}, false
	}
	start, end := max(r.start, first-maxContext), min(r.end, last+maxContext)
	// A quote ends the string that the frame is in.
	if quote := strings.IndexByte(line[last:end], '"'); quote >= 0 {
		end = last + quote
	}
	shift := func(n Number) Number { n.Start, n.End = n.Start-start, n.End-start; return n }
	f := frameReader{text: line[start:end], first: first - start}
	f.rest = []byte(f.text)
	if r.address != nil {
		f.takeAddress(shift(*r.address))
	}
	for _, n := range r.offsets {
		f.takeOffset(shift(n))
	}
	return f.finish()
}

// FrameNumber returns the number that a line without an address marks with "#", or Unnumbered.
func FrameNumber(line string) int {
	if !strings.Contains(line, "#") {
		return Unnumbered
	}
	for _, word := range slices.Backward(strings.Fields(line)) {
		if number, err := strconv.ParseUint(strings.Trim(strings.TrimLeft(word, ">"), "#:"), 10, 16); err == nil && strings.Contains(word, "#") {
			return int(number)
		}
	}
	return Unnumbered
}

// numberBefore finds the frame's number in the text that leads up to it, and returns where that ends.
// The marks are "#3", "3#", "3:", "3.", "[3]" and, if the frame follows at once, a bare "3".
// Unless the frame may have a name there, only its label may come between.
func numberBefore(text string, mayHaveName bool) (number, end int) {
	maxWords, maxBareWords := 24, 2
	if !mayHaveName {
		maxWords, maxBareWords = 2, 0
	}
	following := ""
	for words := range maxWords {
		text = strings.TrimRight(text, " \t")
		before, word := Trailing(text, func(c byte) bool { return !isSpace(c) && c != '"' })
		if word == "" {
			break
		}
		mark := strings.TrimRight(strings.TrimLeft(word, ">="), "[(")
		digits := strings.TrimRight(strings.TrimLeft(mark, "#[("), "#:.])")
		// A build log has "#12 3.141" before every line.
		isPrefix := following != "" && IsDigit(following[0]) && strings.Contains(following, ".")
		if isDecimal(digits) && len(digits) <= 3 && !isPrefix && (digits != mark || words < maxBareWords) {
			number, _ = strconv.Atoi(digits)
			return number, len(text) - (len(word) - len(strings.TrimRight(word, "[(")))
		}
		text, following = before, word
	}
	return Unnumbered, 0
}
