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

// RunToCore runs an RV64 program until it dies, and writes the core that Linux would, since QEMU writes none.
func (p *Program) RunToCore(path string) {
	for signal := p.Resume("c"); signal != 0; signal = p.Resume(fmt.Sprintf("C%02x", signal)) {
		// There is no telling whether a handler will take it, so the last core is the one that counts.
		if number, fatal := fatalSignals[signal]; fatal {
			p.writeCore(path, number)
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

func (p *Program) notes(signal int, regions []Mapping) (notes []byte) {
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
		status := append(words(nil, 4, uint64(signal), 0, 0, uint64(signal), 0, 0, 0, 0, number), make([]byte, 76)...)
		// The kernel keeps the pc, which is last here, in the place of x0.
		registers := p.Registers()
		pc := binary.LittleEndian.Uint64(registers[32*8:])
		if id != p.stopped && string(p.Read(pc-4, 4)) == ecall {
			pc -= 4 // ready to repeat the call that it sleeps in
		}
		status = slices.Concat(words(status, 8, pc), registers[8:32*8])
		note(uint64(elf.NT_PRSTATUS), words(status, 8, 0))
	}
	const auxv, files = 6, 0x46494c45
	note(auxv, p.Auxv())
	var table, paths []byte
	for _, r := range regions {
		if r.Path != "" {
			table, paths = words(table, 8, r.Start, r.End, r.Offset/pageSize), append(append(paths, r.Path...), 0)
		}
	}
	note(files, slices.Concat(words(nil, 8, uint64(len(table)/24), pageSize), table, paths))
	return notes
}

func (p *Program) writeCore(path string, signal int) {
	const headerSize, segmentSize = 64, 56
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
	notes, offset := p.notes(signal, regions), uint64(headerSize+segmentSize*(len(regions)+1))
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
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_CORE), Machine: uint16(elf.EM_RISCV), Version: 1,
		Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: uint16(len(segments)),
	}
	for _, part := range []any{header, segments} {
		if err := binary.Write(file, binary.LittleEndian, part); err != nil {
			p.t.Fatal(err)
		}
	}
}
