package cfi

import "github.com/backtrail/backtrail/internal/format/cursor"

// omitted is the encoding of a pointer that is not there.
const omitted encoding = 0xff

// LanguageData returns the start of the function around an address, and the address of its
// language-specific data, which is zero if it has none. It fails if no entry of .eh_frame covers the address.
func (t *Table) LanguageData(address uint64) (function, data uint64, ok bool) {
	if !t.section.EH {
		return 0, 0, false
	}
	f, ok := t.find(address)
	if !ok || f.cie.languageData == omitted {
		return f.start, 0, ok
	}
	// A null pointer is not relative to anything.
	if c := f.augmentation; t.section.pointer(&c, f.cie.languageData&formMask) == 0 {
		return f.start, 0, c.Err() == nil
	}
	data = t.section.pointer(&f.augmentation, f.cie.languageData)
	return f.start, data, f.augmentation.Err() == nil
}

// Catches reads language-specific data in the form of GCC's .gcc_except_table, which LLVM writes too. It reports
// whether the call at an offset in the function has a handler, and not only cleanups. ok is false if that is unreadable.
func (s *Section) Catches(offset uint64) (catches, ok bool) {
	c := cursor.New(s.Data, s.Order)
	if landingPads := encoding(c.U8()); landingPads != omitted {
		s.pointer(&c, landingPads&formMask)
	}
	if types := encoding(c.U8()); types != omitted {
		c.ULEB()
	}
	form := encoding(c.U8())
	calls := c.Sub(c.ULEB())
	for calls.Left() > 0 && calls.Err() == nil {
		start, size, landingPad, action := s.pointer(&calls, form), s.pointer(&calls, form), s.pointer(&calls, form), calls.ULEB()
		if calls.Err() != nil || offset-start >= size {
			continue
		}
		if landingPad == 0 || action == 0 {
			return false, true
		}
		return s.hasHandler(c.Pos() + action - 1)
	}
	return false, c.Err() == nil && calls.Err() == nil
}

// hasHandler follows a chain of actions. Each is a type, which is zero for a cleanup and negative for a filter, and a link.
func (s *Section) hasHandler(action uint64) (found, ok bool) {
	// A chain has a link for each catch clause that is open at the call.
	const longest = 1000
	for range longest {
		c := cursor.At(s.Data, s.Order, action)
		kind, from := c.SLEB(), c.Pos()
		link := c.SLEB()
		if c.Err() != nil {
			return false, false
		}
		if kind > 0 || link == 0 {
			return kind > 0, true
		}
		action = from + uint64(link)
	}
	return false, false
}
