package pdb

import "github.com/backtrail/backtrail/internal/format/cursor"

// Checksum returns a view of the hash of a source file that the code at an address was compiled from, or nil.
func (f *File) Checksum(address uint64, path string) []byte {
	m := f.moduleAt(f.originalOf(address))
	if m == nil {
		return nil
	}
	for c := cursor.New(m.files, cursor.Little); c.Left() > 0; c.Align(4) {
		// The size of a hash tells its kind.
		name, size, _ := c.U32(), c.U8(), c.U8()
		if sum := c.Bytes(uint64(size)); c.Err() == nil && f.name(name) == path {
			return sum
		}
	}
	return nil
}
