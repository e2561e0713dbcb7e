package cfi

import "github.com/backtrail/backtrail/internal/format/cursor"

// encoding is a DW_EH_PE value: a form in the low bits, and what it is relative to above them.
type encoding uint8

const (
	formMask     encoding = 0x0f
	formPointer  encoding = 0x00
	formULEB     encoding = 0x01
	formU16      encoding = 0x02
	formU32      encoding = 0x03
	formU64      encoding = 0x04
	formSLEB     encoding = 0x09
	formS16      encoding = 0x0a
	formS32      encoding = 0x0b
	formS64      encoding = 0x0c
	pcRelative   encoding = 0x10
	dataRelative encoding = 0x30
)

// pointer reads an encoded pointer through a cursor whose positions are the section's.
func (s *Section) pointer(c *cursor.Cursor, how encoding) uint64 {
	var value uint64
	switch how &^ formMask {
	case 0:
	case pcRelative:
		value = s.Address + c.Pos()
	case dataRelative:
		value = s.Address
	default:
		c.Fail(errUnsupported)
	}
	switch how & formMask {
	case formPointer:
		value += c.Uint(s.PointerSize)
	case formULEB:
		value += c.ULEB()
	case formU16:
		value += uint64(c.U16())
	case formU32:
		value += uint64(c.U32())
	case formU64, formS64:
		value += c.U64()
	case formSLEB:
		value += uint64(c.SLEB())
	case formS16:
		value += uint64(c.Int(2))
	case formS32:
		value += uint64(c.Int(4))
	default:
		c.Fail(errUnsupported)
	}
	if s.PointerSize == 4 {
		return uint64(uint32(value))
	}
	return value
}
