package facts

import (
	"strconv"
	"strings"
)

// readObjects reads frames and modules from the flat JSON objects in a line, by their keys:
//
//	[{"b":"55D0C4A00000","o":"11BD","s":"parse"}], [{"b":"55D0C4A00000","path":"/srv/app","buildId":"9F3C"}]
//
// The line is not parsed as a whole, since it may have a prefix, or have lost its quoting to Parts.
func readObjects(line string) (found Line, ok bool) {
	if !strings.Contains(line, `{"`) && !strings.Contains(line, `{ "`) {
		return found, false
	}
	for text := range strings.SplitSeq(line, "{") {
		text, _, _ = strings.Cut(text, "}")
		frame, base := readObject(text)
		switch {
		case base.Known && frame.Offset.Known:
			frame.Address = Some(base.Value + frame.Offset.Value)
			fallthrough
		case frame.Address.Known, frame.Offset.Known && frame.Module != "", frame.FromName.Known && frame.Name != "":
			found.Frames = append(found.Frames, frame)
		case frame.Module != "" && (base.Known || frame.ID != nil):
			found.Modules = append(found.Modules, Module{Path: frame.Module, ID: frame.ID, Start: base})
		}
	}
	for i := range found.Frames {
		found.Frames[i].InList = len(found.Frames) > 1
	}
	// One object with an address may be the line's own, with a trace in its message.
	return found, len(found.Frames) > 1 || len(found.Modules) > 0 || len(found.Frames) == 1 && found.Frames[0].Offset.Known
}

func readObject(text string) (frame Frame, base Maybe) {
	frame.Number = Unnumbered
	for {
		before, rest, ok := strings.Cut(text, `":`)
		if !ok {
			break
		}
		value, number := readValue(strings.TrimLeft(rest, " "))
		switch key := before[strings.LastIndexByte(before, '"')+1:]; strings.ToLower(strings.ReplaceAll(key, "_", "")) {
		case "a", "addr", "address", "pc", "ip", "instructionaddr", "instruction":
			frame.Address = number
		case "b", "base", "baseaddr", "baseaddress", "imageaddr", "loadaddress":
			base = number
		case "o", "offset", "moduleoffset", "imageoffset":
			frame.Offset = number
		case "s+", "functionoffset", "symboloffset":
			frame.FromName = number
		case "s", "symbol", "function", "func":
			frame.Name = value
		case "path", "module", "object", "binary", "library", "package", "image":
			frame.Module = value
		case "buildid":
			frame.ID = LeadingID(value)
		}
		text = rest
	}
	if isPlaceholder(frame.Name) {
		frame.Name, frame.FromName = "", Maybe{}
	}
	if frame.Address.Known && frame.Offset.Known && !sharePageOffset(frame.Address.Value, frame.Offset.Value) {
		frame.Offset = Maybe{} // It counts from the function.
	}
	return frame, base
}

// readValue reads a string, which may be a number in hex, or a JSON number.
func readValue(text string) (value string, number Maybe) {
	if quoted, ok := strings.CutPrefix(text, `"`); ok {
		value, _, _ = strings.Cut(quoted, `"`)
		number.Value, _, number.Known = parseHex(value)
		return value, number
	}
	digits, _ := Leading(text, IsDigit)
	n, err := strconv.ParseUint(digits, 10, 64)
	return "", Maybe{n, err == nil}
}
