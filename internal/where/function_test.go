package where

import "testing"

func TestWhatANameMayLeaveOut(t *testing.T) {
	const method = "void shop::Cart<std::pair<int, long> >::add[abi:cxx11]<char>(shop::Item const&, int) const"
	for _, c := range []struct {
		function, name string
		want           bool
	}{
		{method, "add", true}, {method, "Cart::add", true}, {method, "shop::Cart<std::pair<int,long>>::add", true},
		{method, "add(shop::Item const&, int)", true}, {method, "add(int)", false},
		{method, "Cart", false}, {method, "Item", false}, {method, "pair", false}, {method, "ad", false}, {method, "dd", false},
		{"main::{lambda()#1}::operator()() const", "main", false}, {"run(int)::Local::go()", "run", false},
		{"A::operator[](int)", "operator[]", true}, {"A::operator<<(int)", "A::operator<<", true},
		{"(anonymous namespace)::helper(int)", "helper", true}, {"net/http.Serve", "http.Serve", true},
	} {
		if got := isNamed(c.function, c.name); got != c.want {
			t.Errorf("%s for %s: got %v", c.name, c.function, got)
		}
	}
}
