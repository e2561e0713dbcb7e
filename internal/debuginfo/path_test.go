package debuginfo

import "testing"

func TestPathsAbbreviate(t *testing.T) {
	for _, c := range []struct {
		asked, full string
		want        bool
	}{
		{"count", "a::B<int>::count", true},
		{"a::count", "a::(anonymous namespace)::count", true},
		{"b::a::count", "a::b::count", false},
		{"B<long>::count", "B<int>::count", false},
		{"Box<unsigned long>", "Box<long unsigned int>", true},
		{"Box<unsigned long>", "Box<long long unsigned int>", false},
		{"Box<unsigned long long>", "Box<unsigned __int64>", true},
		{"Box<char const*>", "Box<const char *>", true},
		{"Box<char* const>", "Box<const char *>", false},
		{"Box<Box<int> const*, 3ul>", "Box<const Box<int>*, 3>", true},
		{"Box<Box<int const>*>", "Box<const Box<int>*>", false},
		{"std::tuple<int>", "std::tuple<int, int>", false},
		{"std::vector<std::string>", "std::vector<std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >, std::allocator<std::__cxx11::basic_string<char> > >", true},
		{"Vec<u8>", "alloc::vec::Vec<u8, alloc::alloc::Global>", true},
		{"Box<>", "Box<int>", false},
	} {
		if got := SplitName(c.asked).Abbreviates(SplitName(c.full)); got != c.want {
			t.Errorf("%s for %s: got %v", c.asked, c.full, got)
		}
	}
}
