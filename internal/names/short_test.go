package names

import "testing"

func TestShort(t *testing.T) {
	for name, want := range map[string]string{
		"parse": "parse", "ns::f(int, void (*)(int)) const": "ns::f", "f(int)::{lambda(char)#1}::operator()(char) const": "f(int)::{lambda(char)#1}::operator()",
		"A::operator()": "A::operator()", "(anonymous namespace)::g": "(anonymous namespace)::g", "call<fn(), ()>": "call<fn(), ()>",
	} {
		if got := Short(name); got != want {
			t.Errorf("%s is shortened to %s, want %s", name, got, want)
		}
	}
}
