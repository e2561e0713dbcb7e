package dwarf

import (
	"errors"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// form is how an attribute's value is stored.
type form uint16

const (
	formAddr form = iota + 1
	_
	formBlock2
	formBlock4
	formData2
	formData4
	formData8
	formString
	formBlock
	formBlock1
	formData1
	formFlag
	formSdata
	formStrp
	formUdata
	formRefAddr
	formRef1
	formRef2
	formRef4
	formRef8
	formRefUdata
	formIndirect
	formSecOffset
	formExprloc
	formFlagPresent
	formStrx
	formAddrx
	formRefSup4
	formStrpSup
	formData16
	formLineStrp
	formRefSig8
	formImplicitConst
	formLoclistx
	formRnglistx
	formRefSup8
	formStrx1
	formStrx2
	formStrx3
	formStrx4
	formAddrx1
	formAddrx2
	formAddrx3
	formAddrx4

	formGNUAddrIndex form = 0x1f01
	formGNUStrIndex  form = 0x1f02
	formGNURefAlt    form = 0x1f20
	formGNUStrpAlt   form = 0x1f21

	// formLLVMAddrxOffset is an index in .debug_addr, and four bytes to add to that address.
	formLLVMAddrxOffset form = 0x2001
)

var errUnknownForm = errors.New("an attribute has an unknown form")

// sizeOf returns the size of a form's values, or -1 if it varies.
func (e encoding) sizeOf(f form) int8 {
	switch f {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formData16:
		return 16
	case formAddr:
		return int8(e.addressSize)
	case formRefAddr:
		if e.version == 2 {
			return int8(e.addressSize)
		}
		return int8(e.offsetSize)
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return int8(e.offsetSize)
	}
	return -1
}

// readValue consumes one value.
func (u *Unit) readValue(c *cursor.Cursor, s *spec) Value {
	v := Value{unit: u, form: s.form}
	switch s.form {
	case formFlagPresent:
		v.number = 1
	case formImplicitConst:
		v.number = uint64(s.implicit)
	case formData1:
		v.number = uint64(c.U8())
	case formSdata:
		v.number = uint64(c.SLEB())
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.number = c.ULEB()
	case formLLVMAddrxOffset:
		v.number, v.bytes = c.ULEB(), c.Bytes(4)
	case formString:
		v.bytes = c.CString()
	case formBlock1:
		v.bytes = c.Bytes(uint64(c.U8()))
	case formBlock2:
		v.bytes = c.Bytes(uint64(c.U16()))
	case formBlock4:
		v.bytes = c.Bytes(uint64(c.U32()))
	case formBlock, formExprloc:
		v.bytes = c.Bytes(c.ULEB())
	case formData16:
		v.bytes = c.Bytes(16)
	case formIndirect:
		if actual := form(c.ULEB()); actual != formIndirect {
			return u.readValue(c, &spec{form: actual, size: u.sizeOf(actual)})
		}
		c.Fail(errUnknownForm)
	default:
		if s.size < 0 {
			c.Fail(errUnknownForm)
			break
		}
		v.number = c.Uint(int(s.size))
	}
	if c.Err() != nil {
		return Value{}
	}
	return v
}

// skipValue returns the position after a value whose size varies: past the unit's end if it is damaged.
func (u *Unit) skipValue(pos uint32, f form) uint32 {
	if uint(pos) < uint(len(u.data)) && u.data[pos] < 0x80 {
		switch f {
		case formExprloc, formBlock1:
			return pos + 1 + uint32(u.data[pos])
		case formUdata, formSdata, formAddrx, formLoclistx, formRnglistx:
			return pos + 1
		}
	}
	c := cursor.At(u.data, u.Order(), uint64(pos))
	if u.readValue(&c, &spec{form: f, size: -1}); c.Err() != nil {
		return uint32(len(u.data)) + 1
	}
	return uint32(c.Pos())
}
