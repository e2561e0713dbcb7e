package linkmap

import "testing"

func TestDifferenceFromALayout(t *testing.T) {
	file := &File{
		Sections: []Section{{Name: ".text", Address: 0x1000, Size: 0x100}, {Name: ".eh_frame_hdr", Address: 0x2000, Size: 8}},
		Stretches: []Stretch{
			{Name: "puts@plt", Address: 0x1010, Size: 0x10},
			{Name: "with_statics", Address: 0x1020, Size: 0x40},
			{Name: "second_entry", Address: 0x1060, Size: 0x20, Whole: true},
			{Name: "__divsi3", Address: 0x1080, Size: 0x80, Whole: true},
		},
	}
	for name, c := range map[string]struct {
		Layout
		fits bool
	}{
		"its sections":           {Layout{Starts: []uint64{0x2000}, Ends: []uint64{0x1100, 0x3000}}, true},
		"a table elsewhere":      {Layout{Starts: []uint64{0x2004}}, false},
		"longer code":            {Layout{Ends: []uint64{0x1104}}, false},
		"the PLT":                {Layout{Functions: [][2]uint64{{0x1000, 0x1020}}}, true},
		"a static function":      {Layout{Functions: [][2]uint64{{0x1040, 0x1060}}, Callees: []uint64{0x1040}}, true},
		"two entries":            {Layout{Functions: [][2]uint64{{0x1020, 0x1080}}}, true},
		"a function that moved":  {Layout{Functions: [][2]uint64{{0x1024, 0x1064}}}, false},
		"a callee that moved":    {Layout{Callees: []uint64{0x1064}}, false},
		"a call inside a helper": {Layout{Callees: []uint64{0x1088}}, true},
	} {
		if err := file.DifferenceFrom(&c.Layout); (err == nil) != c.fits {
			t.Errorf("%s: %v", name, err)
		}
	}
}
