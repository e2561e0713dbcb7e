package dwarf

import "github.com/backtrail/backtrail/internal/format/cursor"

// Value is an attribute's value. Each method serves one class of forms, and
// finds nothing in the others. The zero Value is that of a missing attribute.
type Value struct {
	unit   *Unit
	bytes  []byte
	number uint64
	form   form
}

// Valid reports whether the attribute is there.
func (v Value) Valid() bool { return v.form != 0 }

// Unit returns the unit that the value is in, which for an inherited one may not be the entry's.
func (v Value) Unit() *Unit { return v.unit }

// Flag reports whether the value is a flag that is set.
func (v Value) Flag() bool { return (v.form == formFlag || v.form == formFlagPresent) && v.number != 0 }

// Uint returns a constant. One of the forms with a sign is in two's complement; the
// data forms are not extended, since compilers use them only for what is not negative.
func (v Value) Uint() (uint64, bool) {
	switch v.form {
	case formData1, formData2, formData4, formData8, formUdata, formSdata, formImplicitConst:
		return v.number, true
	}
	return 0, false
}

// Int is Uint, taken as signed.
func (v Value) Int() (int64, bool) {
	n, ok := v.Uint()
	return int64(n), ok
}

// Address returns an address.
func (v Value) Address() (uint64, bool) {
	switch v.form {
	case formAddr:
		return v.number - v.unit.file.config.Base, true
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4, formGNUAddrIndex:
		address, ok := v.unit.Address(v.number)
		return address - v.unit.file.config.Base, ok
	case formLLVMAddrxOffset, formExprloc:
		// clang can count from the start of a section, to save relocations. The linker may have discarded that.
		start, offset, ok := v.startAndOffset()
		return start + offset, ok && v.unit.file.isLive(Range{start, start + 1})
	}
	return 0, false
}

// StaticAddress returns the address that a location gives, if that is a constant.
func (v Value) StaticAddress() (uint64, bool) {
	start, offset, ok := v.startAndOffset()
	return start + offset, ok && start != 0
}

// IsDiscarded reports whether a location is that of a variable which the linker left out: it moves those to 0, -1 or -2.
func (v Value) IsDiscarded() bool {
	start, _, ok := v.startAndOffset()
	return ok && (start+v.unit.file.config.Base+2)&v.unit.maxAddress() <= 2
}

// startAndOffset reads an address with a constant added to it, given as a form of its own or as an expression.
func (v Value) startAndOffset() (start, offset uint64, ok bool) {
	const opAddr, opConst4u, opPlus, opAddrx, opGNUAddrIndex = 0x03, 0x0c, 0x22, 0xa1, 0xfb
	if v.bytes == nil {
		return 0, 0, false
	}
	u := v.unit
	c := cursor.New(v.bytes, u.Order())
	if v.form == formLLVMAddrxOffset {
		start, ok = u.Address(v.number)
		return start - u.file.config.Base, uint64(c.U32()), ok
	}
	switch c.U8() {
	case opAddr:
		start, ok = c.Uint(u.AddressSize()), true
	case opAddrx, opGNUAddrIndex:
		start, ok = u.Address(c.ULEB())
	}
	if c.Left() > 0 {
		push, constant, add := c.U8(), c.U32(), c.U8()
		offset, ok = uint64(constant), ok && push == opConst4u && add == opPlus
	}
	return start - u.file.config.Base, offset, ok && c.Err() == nil && c.Left() == 0
}

// Block returns a view of a block, an expression or a 16-byte constant.
func (v Value) Block() ([]byte, bool) {
	switch v.form {
	case formBlock, formBlock1, formBlock2, formBlock4, formExprloc, formData16:
		return v.bytes, true
	}
	return nil, false
}

// Text returns a view of a string.
func (v Value) Text() []byte {
	u := v.unit
	switch v.form {
	case formString:
		return v.bytes
	case formStrp:
		return stringAt(u.file.str, v.number)
	case formLineStrp:
		return stringAt(u.file.lineStr, v.number)
	case formStrpSup, formGNUStrpAlt:
		return stringAt(u.file.supplement().str, v.number)
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		if offset, ok := u.file.wordAt(u.file.strOffsets, u.strOffsetsBase+v.number*uint64(u.offsetSize), u.offsetSize); ok {
			return stringAt(u.file.str, offset)
		}
	}
	return nil
}

// String returns a copy of a string.
func (v Value) String() string { return string(v.Text()) }

// Entry follows a reference, to whichever unit or file it leads.
func (v Value) Entry() Entry {
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		return v.unit.EntryAt(v.number)
	case formRefAddr:
		return v.unit.file.EntryAt(v.number)
	case formRefSup4, formRefSup8, formGNURefAlt:
		return v.unit.file.supplement().EntryAt(v.number)
	case formRefSig8:
		return v.unit.file.typeEntry(v.number)
	}
	return Entry{}
}

// File returns the path that a value such as DW_AT_decl_file stands for.
func (v Value) File() string {
	if index, ok := v.Uint(); ok {
		return v.unit.Lines().File(index)
	}
	return ""
}

// sectionOffset returns an offset in another section, which was a plain constant before version 4.
func (v Value) sectionOffset() (uint64, bool) {
	return v.number, v.form == formSecOffset || (v.form == formData4 || v.form == formData8) && v.unit.version < 4
}
