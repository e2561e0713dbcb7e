package crash

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"testing"
)

// withExtraSegments puts empty segments before a 64-bit core's own, in the form that
// the kernel uses when there are too many: the count is then in section 0.
func withExtraSegments(t *testing.T, core []byte, extra int) []byte {
	t.Helper()
	var header elf.Header64
	if _, err := binary.Decode(core, binary.LittleEndian, &header); err != nil {
		t.Fatal(err)
	}
	own := bytes.Clone(core[header.Phoff:][:int(header.Phnum)*int(header.Phentsize)])
	section := elf.Section64{Info: uint32(extra) + uint32(header.Phnum)}
	header.Phoff, header.Phnum = uint64(len(core)), 0xffff
	out := bytes.NewBuffer(core)
	write := func(value any) {
		if err := binary.Write(out, binary.LittleEndian, value); err != nil {
			t.Fatal(err)
		}
	}
	for i := range uint64(extra) {
		write(elf.Prog64{Type: uint32(elf.PT_LOAD), Vaddr: 1<<40 + i<<13, Memsz: 1 << 12})
	}
	write(own)
	header.Shoff, header.Shnum, header.Shentsize = uint64(out.Len()), 1, uint16(binary.Size(section))
	write(section)
	if _, err := binary.Encode(out.Bytes(), binary.LittleEndian, header); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}
