// Package limits feeds backtrail oversized input under a cap on memory and CPU time.
package limits

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

const null = "testdata/null.c"

var little = binary.LittleEndian

// capped returns the command that runs backtrail with 1 GiB of memory and 10 s of CPU time.
func capped(t *testing.T, args ...string) testbed.Command {
	t.Helper()
	testbed.Need(t, "prlimit")
	command := testbed.Backtrail(t, args...)
	command.Args = append([]string{"prlimit", "--data=1073741824", "--cpu=10", "--core=0"}, command.Args...)
	return command
}

// expect checks how a capped run ends.
func expect(t *testing.T, status int, text string, args ...string) {
	t.Helper()
	if r := capped(t, args...).Run(t); r.Status != status || !strings.Contains(r.Stdout+r.Stderr, text) {
		t.Errorf("%v: want status %d and %q, got %d:\n%.500s%.500s", args, status, text, r.Status, r.Stdout, r.Stderr)
	}
}

func write(t *testing.T, data []byte) string {
	t.Helper()
	return testbed.Write(t, filepath.Join(t.TempDir(), "input"), data)
}

// thenZeros returns a Zstandard frame that holds head, and then some GiB of zeros.
func thenZeros(head []byte, gibibytes int) []byte {
	const blockSize, raw, repeated, last = 128 << 10, 0, 2, 1
	header := func(size, kind int) []byte { return little.AppendUint32(nil, uint32(size<<3|kind))[:3] }
	frame := []byte("\x28\xb5\x2f\xfd\x00\x58")
	for block := range slices.Chunk(head, blockSize) {
		frame = append(append(frame, header(len(block), raw)...), block...)
	}
	zeros := append(header(blockSize, repeated), 0)
	return slices.Concat(frame, bytes.Repeat(zeros, gibibytes*(1<<30/blockSize)), header(0, last))
}

func encode(t *testing.T, values ...any) (data []byte) {
	t.Helper()
	for _, value := range values {
		var err error
		if data, err = binary.Append(data, little, value); err != nil {
			t.Fatal(err)
		}
	}
	return data
}

func TestDumpsThatInflateHugely(t *testing.T) {
	const systemInfo, memory64List = 7, 9
	minidump := func(streams uint32) []byte {
		return encode(t, []byte("MDMP"), []uint32{0xa793, streams, 32, 0, 0, 0, 0})
	}
	terabyte := encode(t, minidump(2), []uint32{memory64List, 32, 56, systemInfo, 24, 88}, []uint64{1, 112, 0x10000, 1 << 40})
	core := elf.Header64{Type: uint16(elf.ET_CORE), Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(core.Ident[:], elf.ELFMAG+"\x02\x01")
	for name, c := range map[string]struct {
		head []byte
		want string
	}{
		"nothing":        {nil, "not an ELF core or a minidump"},
		"bad core":       {[]byte(elf.ELFMAG), "header is damaged"},
		"huge core":      {encode(t, core, elf.Prog64{Type: uint32(elf.PT_LOAD), Filesz: 1 << 40}), "more than the limit"},
		"empty minidump": {minidump(0), "what kind of machine"},
		"huge minidump":  {terabyte, "more than the limit"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, 1, c.want, "core", write(t, thenZeros(c.head, 300))) })
	}
}

func TestHugeDictionary(t *testing.T) {
	summed := func(data string) []byte { return little.AppendUint32([]byte(data), crc32.ChecksumIEEE([]byte(data))) }
	stream := slices.Concat([]byte("\xfd7zXZ\x00"), summed("\x00\x01"), summed("\x02\x00\x21\x01\x28\x00\x00\x00"))
	expect(t, 1, "dictionary is past the limit", "core", write(t, stream))
}

func TestHugeWindow(t *testing.T) {
	for exponent, want := range map[byte]string{31: "needs 2.0 GiB of memory", 32: "past the limit of 2.0 GiB"} {
		frame := thenZeros([]byte(elf.ELFMAG), 0)
		frame[5] = (exponent - 10) << 3
		expect(t, 1, want, "core", write(t, frame))
	}
}

// withPackedSection returns a program with a section of zeros that claims to inflate to a size.
func withPackedSection(t *testing.T, program, name string, size uint64) string {
	t.Helper()
	data := testbed.Read(t, program)
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	packed := encode(t, elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: size}, thenZeros(nil, 2), make([]byte, 1<<20))
	index := slices.Index(file.Sections, file.Section(name))
	const tableOffset, entrySize, flagsOffset = 40, 64, 8
	copy(data[int(little.Uint64(data[tableOffset:]))+index*entrySize+flagsOffset:],
		encode(t, []uint64{uint64(elf.SHF_COMPRESSED), 0, uint64(len(data)), uint64(len(packed))}))
	return write(t, append(data, packed...))
}

func TestSectionsThatInflateHugely(t *testing.T) {
	program := testbed.GCC.Build(t, null, "-g")
	const fits, pastMemory, pastLimit = 700 << 20, 2000 << 20, 1 << 40
	for name, sizes := range map[string][]uint64{".debug_info": {pastMemory, pastLimit}, ".debug_aranges": {fits}, ".debug_line": {fits}} {
		for _, size := range sizes {
			expect(t, 0, "load", "where", "-e", withPackedSection(t, program, name, size), "load")
		}
	}
}

func TestEndlessLines(t *testing.T) {
	program := testbed.GCC.Build(t, null, "-g")
	expect(t, 1, "line of", "trace", "import", "-e", program, "-o", filepath.Join(t.TempDir(), "out"), "/dev/zero")
	expect(t, 1, "line of", "addr2line", "--map", "/dev/zero", "0x1")
}

func TestSourceThatIsNoFile(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{pipe, "/dev/zero"} {
		program := testbed.GCC.Build(t, null, "-g", "-DSOURCE="+strconv.Quote(source))
		expect(t, 128+int(syscall.SIGSEGV), filepath.Base(source)+":2", "run", "--", program)
	}
}

func TestFileThatShrinks(t *testing.T) {
	program := testbed.GCC.Build(t, null, "-g")
	file, err := elf.NewFile(bytes.NewReader(testbed.Read(t, program)))
	if err != nil {
		t.Fatal(err)
	}
	symbols, _ := file.Symbols()
	load := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "load" })]

	var errors strings.Builder
	command := exec.CommandContext(t.Context(), testbed.Binary(t), "addr2line", "-e", program)
	command.Env, command.Stderr = []string{"BACKTRAIL_CACHE=off"}, &errors
	input, _ := command.StdinPipe()
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	// The first answer shows that the file is mapped, and needs none of its lines.
	fmt.Fprintln(input, "0x0")
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(program, 0); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(input, "%#x\n", load.Value)
	input.Close()
	if err := command.Wait(); command.ProcessState.ExitCode() != 1 || !strings.Contains(errors.String(), "shrank") {
		t.Errorf("it ended with %v:\n%s", err, &errors)
	}
}
