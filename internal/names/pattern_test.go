package names

import "testing"

func TestPattern(t *testing.T) {
	const total, index = "total(std::map<int, int> const&)", "std::map<int, int>::operator[](int const&)"
	for expression, want := range map[string][2]bool{
		"^total$":              {true, false},
		"std::map":             {false, true},
		"const":                {false, false},
		"map<int":              {true, true},
		`^total\(std::map`:     {true, false},
		total:                  {true, false},
		"std::map::operator[]": {false, true},
	} {
		p, err := Compile(expression)
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]bool{p.Match(total), p.Match(index)}; got != want {
			t.Errorf("%s matches %v, want %v", expression, got, want)
		}
	}
	if _, err := Compile("a", "("); err == nil {
		t.Error("( is taken for an expression")
	}
}
