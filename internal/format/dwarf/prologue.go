package dwarf

// maxPrologueRows bounds the search for the mark that ends a prologue.
const maxPrologueRows = 16

// BodyAddress returns the first instruction after a function's prologue: the
// one that clang marks, or else, as gcc has it, that of its second row.
func (e Entry) BodyAddress() (uint64, bool) {
	entry, ok := e.EntryAddress()
	if !ok {
		return 0, false
	}
	t := e.unit.Lines()
	sequence, ok := t.sequences.Find(entry)
	if !ok {
		return 0, false
	}
	ranges := e.Ranges(nil)
	m := t.resume(sequence, max(entry, 1)-1)
	var second uint64
	for rows, more := 0, true; more && !m.end && m.Address < ranges[0].High && rows < maxPrologueRows; more = m.next() {
		// A row that closes the function before this one can share its first address.
		if m.Address < entry || m.Address == entry && rows == 0 && !m.IsStatement {
			continue
		}
		if m.prologueEnd {
			return m.Address, true
		}
		if rows++; rows == 2 {
			second = m.Address
		}
	}
	return second, second != 0
}
