package logs

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/bits"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
)

// binary is an image, with what has been learnt of it while reading a log.
type binary struct {
	*module.Image
	// claimed means that the log has named it, and gaveLine that a frame has had a line from it.
	claimed, gaveLine bool

	// objectCode is the code of an unlinked file.
	objectCode []cpu.Stretch

	// These are made on first use.
	hash                  string
	functions, byBareName map[string][]symbol.Symbol
	starts                []uint64
	returnAddresses       map[uint64][]uint64
	instructions          map[uint64]*sweep
	callees               map[cpu.Place]*callee
	calls                 map[uint64][]cpu.Call
	sites                 map[uint64]callSite
	extents               map[uint64]extent
	chains                map[uint64][]symbol.Frame
}

func newBinary(image *module.Image) *binary {
	b := &binary{
		Image: image, functions: map[string][]symbol.Symbol{}, callees: map[cpu.Place]*callee{},
		returnAddresses: map[uint64][]uint64{}, instructions: map[uint64]*sweep{},
		calls: map[uint64][]cpu.Call{}, sites: map[uint64]callSite{}, extents: map[uint64]extent{}, chains: map[uint64][]symbol.Frame{},
	}
	if b.isUnlinked() && b.Arch != nil {
		b.objectCode = codeSections(image.Contents)
	}
	return b
}

func (b *binary) signsAddresses() bool { return b.Arch != nil && len(b.Arch.SignedWidths) > 0 }

// lacks reports whether it surely has nothing of a name. A stripped file may have lost it.
func (b *binary) lacks(name string) bool {
	return b.Symbols().Kind == symbol.DWARF && len(b.Symbols().Named(name)) == 0 && len(b.functionsNamed(name)) == 0
}

func (b *binary) isExported(address uint64) bool {
	function, ok := b.Symbols().At(address)
	return !ok || !function.Local
}

// spans reports whether an address is the image's. Firmware has the ROM and RAM of others between its segments.
func (b *binary) spans(at uint64) bool {
	if b.Movable {
		return b.Start <= at && at < b.End || b.End == 0
	}
	return b.Segment(at) != nil || b.Segment(at-1) != nil
}

// isCode is true where an image does not say which parts are code.
func (b *binary) isCode(at uint64) bool {
	segment := b.Segment(at)
	return len(b.Segments) == 0 || segment != nil && segment.Executable
}

// counting returns the address that an offset stands for.
func (b *binary) counting(from offsetOrigin, offset uint64) uint64 {
	switch from {
	case fromStart:
		return b.Start + offset
	case fromFileStart:
		for _, s := range b.Segments {
			if offset-s.FileOffset < uint64(len(s.Data)) && b.Format == module.ELF {
				return s.Address + offset - s.FileOffset
			}
		}
	}
	return offset
}

// rarity is the evidence, in bits, of an address lying in one given function.
func (b *binary) rarity(functionSize uint64) int {
	const most = 16
	return min(max(bits.Len64(b.codeSize()/max(functionSize, 1)), proofBits), most)
}

func (b *binary) codeSize() (size uint64) {
	for _, s := range b.Segments {
		if s.Executable {
			size += s.Size
		}
	}
	return size
}

// checkIdentity compares what a log says outright about a binary.
func (b *binary) checkIdentity(m *mention) error {
	switch {
	case len(m.ID) > 0 && len(b.ID) > 0 && !bytes.Equal(m.ID, b.ID):
		return fmt.Errorf("its build ID is %x, and %x ran", b.ID, m.ID)
	case len(m.ID) > 0 && len(b.ID) == 0 && b.Format == module.ELF:
		return fmt.Errorf("it has no build ID, and %x ran", m.ID)
	case m.timeStamp != 0 && b.TimeStamp != 0 && m.timeStamp != b.TimeStamp:
		return fmt.Errorf("its time stamp is 0x%08x, and 0x%08x ran", b.TimeStamp, m.timeStamp)
	case m.layout != nil && b.Format == module.MAP:
		return b.DifferenceFromLayout(m.layout)
	case m.fileHash == "" || b.Format != module.ELF || b.DebugOnly:
		return nil
	}
	if b.hash == "" {
		sum := sha256.Sum256(b.Contents)
		b.hash = hex.EncodeToString(sum[:])
	}
	if !strings.HasPrefix(b.hash, m.fileHash) {
		return fmt.Errorf("its SHA-256 starts with %.16s, and %s ran", b.hash, m.fileHash)
	}
	return nil
}
