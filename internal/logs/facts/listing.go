package facts

import (
	"strings"
)

// readListing reads a line that says where a module is, or which build it is:
//
//	55d0c4a01000-55d0c4a02000 r-xp 00001000 08:01 131 /srv/app
//	0x00007ff6a1230000 - 0x00007ff6a1250000  C:\app\app.exe
//	module /srv/app  base 0x10000  build ID 9f3c
//	Module libfoo.so with build-id 9f3c
//
// A mapping that holds no code has no start.
func readListing(line string) (Module, bool) {
	if m, ok := readRange(line); ok {
		return m, true
	}
	for _, layout := range [][2]string{{"module ", " base 0x"}, {"Module ", " with build-id "}, {"", " base "}, {"", " base="}, {"", " base: "}, {"", " loaded at "}} {
		head, rest, found := strings.Cut(line, layout[1])
		if !found {
			continue
		}
		_, path := LastWord(strings.TrimSpace(head))
		if _, whole, labelled := strings.Cut(head, layout[0]); layout[0] != "" && labelled {
			path = strings.TrimSpace(whole)
		} else if !isModule(path) {
			continue
		}
		m := Module{Path: path, ID: buildID(line[len(head):])}
		if word, _ := Leading(rest, IsWord); !strings.Contains(layout[1], "build") {
			m.Start.Value, _, m.Start.Known = parseHex(word)
		}
		return m, m.Start.Known || m.ID != nil
	}
	return Module{}, false
}

func readRange(line string) (Module, bool) {
	for at := 0; ; at++ {
		dash := strings.IndexByte(line[at:], '-')
		if dash < 0 {
			return Module{}, false
		}
		at += dash
		_, low := Trailing(strings.TrimRight(line[:at], " "), IsWord)
		high, rest := Leading(strings.TrimLeft(line[at+1:], " "), IsWord)
		start, digits, isStart := parseHex(low)
		end, _, isEnd := parseHex(high)
		if isStart && isEnd && digits >= 4 && start < end && start%pageSize == 0 {
			rest, _, _ = strings.Cut(rest, `"`)
			return readRangeOwner(Module{Start: Some(start), Size: end - start}, rest)
		}
	}
}

// readRangeOwner reads what follows a range: the columns of /proc/PID/maps, or just a path.
func readRangeOwner(m Module, text string) (Module, bool) {
	text = strings.TrimSuffix(strings.TrimSpace(text), deleted)
	const columns = 4 // permissions, offset, device and inode
	fields := strings.Fields(text)
	if len(fields) >= columns && len(fields[0]) == 4 && strings.Trim(fields[0], "rwxps-") == "" {
		if fields[0][2] != 'x' {
			return Module{}, true
		}
		m.FileOffset.Value, _, m.FileOffset.Known = parseHex(fields[1])
		for _, column := range fields[:columns] {
			text = strings.TrimSpace(text[len(column):])
		}
		m.Path, m.IsCode = text, true
		return m, true
	}
	var f frameReader
	f.takeModuleIn(text)
	m.Path, m.ID = f.Module, buildID(text)
	return m, m.Path != "" && !f.ModuleGuessed
}

// cutFaultMapping takes out the "in libfoo.so[7f21a4028000+19000]" of Linux's reports. That is a
// mapping, and not the whole library. Since 6.10 the pc's offset in the file may come before it.
func cutFaultMapping(line string) (rest string, m *Module, inFile Maybe) {
	in := strings.LastIndex(line, " in ")
	if in < 0 {
		return line, nil, inFile
	}
	path, place, _ := strings.Cut(line[in+len(" in "):], "[")
	place, after, closed := strings.Cut(place, "]")
	if offset, others, ok := strings.Cut(place, ","); ok {
		inFile.Value, _, inFile.Known = parseHex(offset)
		place = others
	}
	low, length, _ := strings.Cut(place, "+")
	start, _, isStart := parseHex(low)
	size, _, isSize := parseHex(length)
	if !closed || !isStart || !isSize || strings.HasPrefix(low, "0x") {
		return line, nil, Maybe{}
	}
	after, _, _ = strings.Cut(after, " likely on")
	return line[:in] + after, &Module{Path: strings.TrimSuffix(path, deleted), Start: Some(start), Size: size, IsCode: true}, inFile
}
