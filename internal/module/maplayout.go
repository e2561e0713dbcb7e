package module

import "github.com/backtrail/backtrail/internal/format/linkmap"

// DifferenceFromLayout says why an image that is only a MAP file is not that of the module that ran.
func (m *Image) DifferenceFromLayout(layout *linkmap.Layout) error {
	return m.linkMap.DifferenceFrom(layout)
}
