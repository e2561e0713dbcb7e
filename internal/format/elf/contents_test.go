package elf

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// compressedSection returns a section that is all of a 32-bit file.
func compressedSection(method elf.CompressionType, size int, stream []byte) *Section {
	header, _ := binary.Append(nil, binary.LittleEndian, elf.Chdr32{Type: uint32(method), Size: uint32(size)})
	file := &File{Data: append(header, stream...), WordSize: 4}
	file.Sections = []Section{{Name: ".debug_info", Flags: elf.SHF_COMPRESSED, Size: uint64(len(file.Data)), file: file}}
	return &file.Sections[0]
}

func compressedBothWays() (plain []byte, streams map[elf.CompressionType][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3 * inflateStep {
		plain = append(plain, byte(random.IntN(20)))
	}
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, _ = w.Write(plain)
	w.Close()
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(true))
	// lld writes a section as several frames.
	frames := encoder.EncodeAll(plain[1000:], encoder.EncodeAll(plain[:1000], nil))
	return plain, map[elf.CompressionType][]byte{elf.COMPRESS_ZLIB: deflated.Bytes(), elf.COMPRESS_ZSTD: frames}
}

func TestADamagedSectionDoesNotVerify(t *testing.T) {
	plain, streams := compressedBothWays()
	random := rand.New(rand.NewPCG(3, 4))
	for method, stream := range streams {
		if data, err := compressedSection(method, len(plain), stream).Data(); !bytes.Equal(data, plain) {
			t.Fatalf("%v is not read: %v", method, err)
		}
		for _, size := range []int{len(plain) - 1, len(plain) + 1} {
			if compressedSection(method, size, stream).Contents().Verify() {
				t.Errorf("%v passes for %d bytes, and has %d", method, size, len(plain))
			}
		}
		for range 100 {
			flipped, at := slices.Clone(stream), random.IntN(len(stream))
			flipped[at] ^= 1 << random.IntN(8)
			s := compressedSection(method, len(plain), flipped)
			if c := s.Contents(); c.Verify() && !bytes.Equal(c.Range(0, c.Len()), plain) {
				t.Errorf("%v passes with a bit flipped at %d", method, at)
			}
			s.file.Close()
		}
	}
}

func TestTheRightCRCSavesInflating(t *testing.T) {
	plain, streams := compressedBothWays()
	for mistake, want := range []int{0, len(plain)} {
		s := compressedSection(elf.COMPRESS_ZLIB, len(plain), streams[elf.COMPRESS_ZLIB])
		s.file.ExpectCRC(crc32.ChecksumIEEE(s.file.Data) + uint32(mistake))
		if c := s.Contents(); !c.Verify() || c.ready.Load() != uint64(want) {
			t.Errorf("with a CRC that is off by %d, %d bytes were inflated, want %d: %v", mistake, c.ready.Load(), want, c.Err())
		}
	}
}
