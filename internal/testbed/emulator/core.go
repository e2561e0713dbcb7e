package emulator

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const pageSize, ecall = 4096, "\x73\x00\x00\x00"

// fatalSignals turns gdb's numbers into Linux's.
var fatalSignals = map[int]int{4: 4, 5: 5, 6: 6, 8: 8, 10: 7, 11: 11}

// RunToCore runs a RISC-V program, whose words have some size, until it dies. It writes the core that Linux would, since QEMU writes none.
func (p *Program) RunToCore(path string, word int) {
	for signal := p.Resume("c"); signal != 0; signal = p.Resume(fmt.Sprintf("C%02x", signal)) {
		// There is no telling whether a handler will take it, so the last core is the one that counts.
		if number, fatal := fatalSignals[signal]; fatal {
			p.writeCore(path, number, word)
		}
	}
}

// awaitSleep waits until the other threads, which QEMU does not stop, have all blocked.
func (p *Program) awaitSleep() {
	awake := func(path string) bool {
		status, _ := os.ReadFile(path)
		return !bytes.Contains(status, []byte(") S "))
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.pid)); !slices.ContainsFunc(threads, awake) {
			return
		}
	}
}

// threads returns their IDs, the stopped one's first.
func (p *Program) threads() []string {
	ids := []string{p.stopped}
	for reply := p.Ask("qfThreadInfo"); reply != "l"; reply = p.Ask("qsThreadInfo") {
		if !slices.Contains(ids, reply[1:]) {
			ids = append(ids, reply[1:])
		}
	}
	return ids
}

func (p *Program) notes(signal, word int, regions []Mapping) (notes []byte) {
	words := func(data []byte, size int, values ...uint64) []byte {
		for _, value := range values {
			data = append(data, binary.LittleEndian.AppendUint64(nil, value)[:size]...)
		}
		return data
	}
	note := func(kind uint64, body []byte) {
		notes = append(words(notes, 4, 5, uint64(len(body)), kind), "CORE\x00\x00\x00\x00"...)
		notes = append(append(notes, body...), make([]byte, -len(body)&3)...)
	}
	for _, id := range p.threads() {
		p.Ask("Hg" + id)
		number, _ := strconv.ParseUint(id, 16, 32)
		// Two sets of signals come before the ID, and three more IDs and four times after it.
		status := words(words(nil, 4, uint64(signal), 0, 0, uint64(signal)), word, 0, 0)
		status = append(words(status, 4, number, 0, 0, 0), make([]byte, 8*word)...)
		// The kernel keeps the pc, which is last here, in the place of x0.
		registers := p.Registers()
		pc := binary.LittleEndian.Uint64(slices.Concat(registers[32*word:][:word], make([]byte, 8-word)))
		if id != p.stopped && string(p.Read(pc-4, 4)) == ecall {
			pc -= 4 // ready to repeat the call that it sleeps in
		}
		status = slices.Concat(words(status, word, pc), registers[word:32*word])
		note(uint64(elf.NT_PRSTATUS), words(status, word, 0))
	}
	const auxv, files = 6, 0x46494c45
	note(auxv, p.Auxv())
	var table, paths []byte
	for _, r := range regions {
		if r.Path != "" {
			table, paths = words(table, word, r.Start, r.End, r.Offset/pageSize), append(append(paths, r.Path...), 0)
		}
	}
	note(files, slices.Concat(words(nil, word, uint64(len(table)/(3*word)), pageSize), table, paths))
	return notes
}

func (p *Program) writeCore(path string, signal, word int) {
	file, err := os.Create(path)
	if err != nil {
		p.t.Fatal(err)
	}
	defer file.Close()
	write := func(data []byte, offset uint64) {
		if _, err := file.WriteAt(data, int64(offset)); err != nil {
			p.t.Fatal(err)
		}
	}
	p.awaitSleep()
	regions := p.Mappings()
	notes, offset := p.notes(signal, word, regions), uint64(binary.Size(elf.Header64{})+binary.Size(elf.Prog64{})*(len(regions)+1))
	write(notes, offset)
	segments := []elf.Prog64{{Type: uint32(elf.PT_NOTE), Off: offset, Filesz: uint64(len(notes))}}
	offset = (offset + uint64(len(notes)) + pageSize) &^ (pageSize - 1)
	for _, r := range regions {
		segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Off: offset, Vaddr: r.Start, Memsz: r.End - r.Start, Align: pageSize}
		if segment.Filesz = segment.Memsz; r.Writable {
			segment.Flags = uint32(elf.PF_R | elf.PF_W)
		} else if r.Path != "" && r.Offset == 0 {
			segment.Filesz = pageSize
		} else if r.Path != "" {
			// This is data that was made read-only once it had been relocated, as code lies at a file's start.
			segment.Flags = uint32(elf.PF_R)
		}
		for page := range slices.Chunk(p.Read(r.Start, segment.Filesz), pageSize) {
			if bytes.Count(page, []byte{0}) != pageSize {
				write(page, offset)
			}
			offset += pageSize
		}
		segment.Filesz = offset - segment.Off
		segments = append(segments, segment)
	}
	write([]byte{0}, offset)
	for _, part := range headers(segments, word) {
		if err := binary.Write(file, binary.LittleEndian, part); err != nil {
			p.t.Fatal(err)
		}
	}
}

// headers returns what a core starts with.
func headers(segments []elf.Prog64, word int) []any {
	ident := [16]byte{0x7f, 'E', 'L', 'F', byte(word / 4), byte(elf.ELFDATA2LSB), 1}
	kind, machine, count := uint16(elf.ET_CORE), uint16(elf.EM_RISCV), uint16(len(segments))
	if word == 8 {
		return []any{elf.Header64{Ident: ident, Type: kind, Machine: machine, Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: count}, segments}
	}
	parts := []any{elf.Header32{Ident: ident, Type: kind, Machine: machine, Version: 1, Phoff: 52, Ehsize: 52, Phentsize: 32, Phnum: count}}
	for _, s := range segments {
		parts = append(parts, elf.Prog32{
			Type: s.Type, Flags: s.Flags, Off: uint32(s.Off), Vaddr: uint32(s.Vaddr), Filesz: uint32(s.Filesz), Memsz: uint32(s.Memsz), Align: uint32(s.Align),
		})
	}
	return parts
}
