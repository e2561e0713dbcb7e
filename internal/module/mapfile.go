package module

import "bytes"

// IsBuildOf reports whether two images are known to come from one run of the linker.
func (m *Image) IsBuildOf(other *Image) bool {
	return m == other || len(m.ID) > 0 && bytes.Equal(m.ID, other.ID)
}
