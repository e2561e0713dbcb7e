package cfi

import "github.com/backtrail/backtrail/internal/format/cursor"

// LandingPads reads language-specific data as Catches does. It returns every address at which
// an exception can enter the function that starts at an address. ok is false if the data is unreadable.
func (s *Section) LandingPads(function uint64) (pads []uint64, ok bool) {
	c, base := cursor.New(s.Data, s.Order), function
	if form := encoding(c.U8()); form != omitted {
		base = s.pointer(&c, form)
	}
	if types := encoding(c.U8()); types != omitted {
		c.ULEB()
	}
	form := encoding(c.U8())
	calls := c.Sub(c.ULEB())
	for calls.Left() > 0 && calls.Err() == nil {
		_, _, pad, _ := s.pointer(&calls, form), s.pointer(&calls, form), s.pointer(&calls, form), calls.ULEB()
		if pad != 0 {
			pads = append(pads, base+pad)
		}
	}
	return pads, c.Err() == nil && calls.Err() == nil
}
