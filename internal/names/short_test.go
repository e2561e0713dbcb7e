package names

import (
	"strings"
	"testing"
)

const stdString = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

var shortNames = [][2]string{
	{"parse", "parse"},
	{"ns::f(int, void (*)(int)) const &&", "ns::f"},
	{"std::vector<int, std::allocator<int> > const& make<int>(int)", "make"},
	{"decltype (({parm#1}->f)()) call<int>(int)", "call"},
	{"decltype(auto) std::__1::__invoke[abi:ne190107]<F>(F&&)", "std::__invoke"},
	{"std::enable_if<N<(3), void>::type ns::f<2>(int)", "ns::f"},
	{"void (*pick<int>(int))(char)", "pick"},
	{"int (&row<3>()) [3]", "row"},
	{"f<(1>2), &A::operator<, &A::operator->>(int)", "f"},
	{stdString + "::append(char const*)", "std::string::append"},
	{"std::basic_ostream<wchar_t, std::char_traits<wchar_t> >::flush()", "std::wostream::flush"},
	{"std::basic_string<char, Traits, std::allocator<char> >::size() const", "std::basic_string::size"},
	{"(anonymous namespace)::Pool::~Pool() [clone .cold]", "Pool::~Pool"},
	{"name[abi:cxx11](int)@plt", "name@plt"},
	{"non-virtual thunk to Box<int>::get()", "non-virtual thunk to Box::get"},
	{"nlohmann::json_abi_v3_11_2::basic_json<std::map>::at(unsigned long)", "nlohmann::basic_json::at"},

	{"A::operator()", "A::operator()"},
	{"bool A::operator()<int>(int) const", "A::operator()"},
	{"std::ostream& operator<< <int>(std::ostream&, Box<int>)", "operator<<"},
	{"Box<int>::operator->() const", "Box::operator->"},
	{"operator new[](unsigned long)", "operator new[]"},
	{"A::operator " + stdString + "() const", "A::operator std::string"},
	{"A::operator void (*)(int)() const", "A::operator void (*)(int)"},
	{`operator"" _km(unsigned long long)`, `operator"" _km`},
	{"operator/(Vec, int)", "operator/"},
	{"operators::run(int)", "operators::run"},

	{"f(int)::{lambda(char)#2}::operator()(char) const", "f::{lambda#2}"},
	{"auto A::f() const::{lambda(auto:1)#1}::operator()<int>(int) const::{lambda()#1}::operator()() const", "A::f::{lambda#1}::{lambda#1}"},
	{"main::$_0::operator()() const", "main::{lambda#1}"},
	{"main::'lambda0'(int)::operator()(int) const", "main::{lambda#2}"},
	{"f()::{lambda(int)#3}::~{lambda(int)#3}()", "f::{lambda#3}::~{lambda#3}"},
	{"f(int)::Local::g()", "f::Local::g"},

	{"`anonymous namespace'::run(int)", "run"},
	{"`int __cdecl ns::f(int)'::`2'::<lambda_1>::operator()(void) const", "ns::f::{lambda#1}"},
	{"main::__l2::<lambda_8f3c01a7b2d94e65a0c1d2e3f4a5b6c7>::operator()", "main::{lambda}"},
	{"public: virtual void * __cdecl Box<int>::`scalar deleting dtor'(unsigned int)", "Box::`scalar deleting dtor'"},
	{"`dynamic initializer for 'table''(void)", "`dynamic initializer for 'table''"},
	{"std::operator<<int>(Box<int> const &)", "std::operator<"},
	{"std::basic_string<char,std::char_traits<char>,std::allocator<char> >::size", "std::string::size"},

	{"app::main::{{closure}}::h0123456789abcdef", "app::main::{closure}"},
	{"std::panicking::catch_unwind::<isize, fn() -> u8>::{closure#0}", "std::panicking::catch_unwind::{closure#0}"},
	{"core::ptr::drop_in_place<alloc::vec::Vec<u8>>", "core::ptr::drop_in_place"},
	{"<alloc::vec::Vec<T,A> as core::ops::index::Index<I>>::index", "alloc::vec::Vec::index"},
	{"<app::Row>::get", "app::Row::get"},
	{"<[T]>::len", "<[T]>::len"},
	{"<&app::Row as core::fmt::Debug>::fmt", "<&Row as Debug>::fmt"},
	{"<&dyn core::ops::Fn<(), Output = i32> + core::marker::Sync as core::ops::FnOnce<()>>::call_once", "<&dyn Fn as FnOnce>::call_once"},
	{"<app::main::{closure#0} as core::ops::FnOnce<()>>::call_once::{shim:vtable#0}", "app::main::{closure#0}::call_once::{shim}"},
	{"<<app::Row as serde::Deserialize>::deserialize::Visitor as serde::Visitor>::expecting", "app::Row::deserialize::Visitor::expecting"},
	{"core::fmt::num::<impl core::fmt::Debug for usize>::fmt", "<usize as Debug>::fmt"},
	{"core::str::<impl str>::parse", "core::str::parse"},
	{"app::io::<impl app::Row>::load", "app::Row::load"},

	{"_GLOBAL__sub_I__ZN3app5TableIiE6insertERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", "_GLOBAL__sub_I_<app::Table::insert>"},
	{"_GLOBAL__sub_I.00101__ZN3app8registryB5cxx11E", "_GLOBAL__sub_I.00101_<app::registry>"},
	{"_GLOBAL__sub_I__ZN3app1fEv()", "_GLOBAL__sub_I_<app::f>"},
	{"_GLOBAL__sub_I_main()", "_GLOBAL__sub_I_main"},
	{"_GLOBAL__sub_I_table.cpp", "_GLOBAL__sub_I_table.cpp"},
	{"_GLOBAL__sub_I__Zone.cpp", "_GLOBAL__sub_I__Zone.cpp"},

	{"net/http.(*Server).Serve", "net/http.(*Server).Serve"},
	{"-[View drawRect:]", "-[View drawRect:]"},
	{"<unknown>", "<unknown>"},
	{"libz.so.1+0x1f00", "libz.so.1+0x1f00"},
}

func TestShort(t *testing.T) {
	for _, c := range shortNames {
		if got := Short(c[0]); got != c[1] {
			t.Errorf("%s is shortened to %s, want %s", c[0], got, c[1])
		}
	}
}

func TestNamesThatWouldLookAlike(t *testing.T) {
	const vector = "std::vector<" + stdString + ", std::allocator<" + stdString + " > >"
	cases := [][3]string{
		{"void Tree<int>::walk<1>(int)", "Tree::walk<1>", ""},
		{"void Tree<int>::walk<2>(int)", "Tree::walk<2>", ""},
		{vector + "::size() const", "std::vector<std::string>::size", ""},
		{"std::vector<int, std::allocator<int> >::size() const", "std::vector<int>::size", ""},
		{"run<AVeryLongPolicyName, AnotherLongPolicyName, int>()", "run<..., int>", ""},
		{"run<AVeryLongPolicyName, AnotherLongPolicyName, char>()", "run<..., char>", ""},
		{"<app::Row as core::fmt::Debug>::fmt", "<app::Row as Debug>::fmt", ""},
		{"<app::Row as core::fmt::Display>::fmt", "<app::Row as Display>::fmt", ""},
		{"put(int)", "put", "put(int)"},
		{"put(" + stdString + " const&)", "put", "put(std::string const&)"},
		{"app+0x1f00", "app+0x1f00", ""},
		{"_GLOBAL__sub_I__Z5parsePKc", "_GLOBAL__sub_I_<parse>", ""},
		{"alone<int>(int)", "alone", ""},
	}
	var functions []string
	for _, c := range cases {
		functions = append(functions, c[0], c[0])
	}
	apart, unique := Apart(functions), Unique(functions)
	for _, c := range cases {
		if c[2] == "" {
			c[2] = c[1]
		}
		if apart[c[0]] != c[1] || unique[c[0]] != c[2] {
			t.Errorf("%s is %s and %s, want %s and %s", c[0], apart[c[0]], unique[c[0]], c[1], c[2])
		}
	}
}

func TestTypes(t *testing.T) {
	for text, want := range map[string]string{
		"std::map<int, " + stdString + ", std::less<int>, std::allocator<std::pair<int const, int> > >": "std::map<int, std::string>",
		"sort<int*, std::less<int> >": "sort<int*, std::less<int>>", "alloc::vec::Vec<u8, alloc::alloc::Global>": "alloc::vec::Vec<u8>",
		"f(int, std::allocator<int> const&)": "f(int, std::allocator<int> const&)", "my__1::subclass const": "my__1::subclass const",
	} {
		if got := Type(text); got != want {
			t.Errorf("%s is written as %s, want %s", text, got, want)
		}
	}
}

func TestPaths(t *testing.T) {
	for file, want := range map[string]string{
		"/rustc/59807616e1fa/library/core/src/option.rs":                                 "library/core/src/option.rs",
		"/home/me/.cargo/registry/src/index.crates.io-1949cf8c/tokio-1.40.0/src/task.rs": "tokio-1.40.0/src/task.rs",
		"/usr/lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/stl_map.h":     "bits/stl_map.h",
		`C:\VS\VC\Tools\MSVC\14.38.33130\include\vector`:                                 "vector",
		"/build/reproducible-path/openssl-3.5.1/ssl/ssl_lib.c":                           "openssl-3.5.1/ssl/ssl_lib.c",
		"/home/me/rustc/src/main.rs":                                                     "/home/me/rustc/src/main.rs",
	} {
		if got := Path(file); got != want {
			t.Errorf("%s is shortened to %s, want %s", file, got, want)
		}
	}
	for width, want := range map[int]string{20: "/home/me/src/main.c", 15: ".../src/main.c", 12: "main.c", 0: "main.c"} {
		if got := Tail("/home/me/src/main.c", width); got != want {
			t.Errorf("in %d columns it is %s, want %s", width, got, want)
		}
	}
}

func TestWithoutParameters(t *testing.T) {
	for name, want := range map[string]string{
		"parse": "parse", "ns::f(int, void (*)(int)) const": "ns::f", "f(int)::{lambda(char)#1}::operator()(char) const": "f(int)::{lambda(char)#1}::operator()",
		"A::operator()": "A::operator()", "(anonymous namespace)::g": "(anonymous namespace)::g", "call<fn(), ()>": "call<fn(), ()>",
	} {
		if got := WithoutParameters(name); got != want {
			t.Errorf("%s is shortened to %s, want %s", name, got, want)
		}
	}
}

// Time that grew with the square of these would pass the test's deadline.
func TestHugeNames(t *testing.T) {
	for _, part := range []string{"a<", "<", "(", "`", "a::", " const", "<a::b as ", "decltype(", "operator ", ", std::less<a>", ", std::allocator<"} {
		huge := "f<" + strings.Repeat(part, 1<<18/len(part))
		if shown := Unique([]string{huge, huge + ">()", "f<int>()"}); len(shown) != 3 {
			t.Errorf("repeating %q gives %d names", part, len(shown))
		}
	}
}

func FuzzShort(f *testing.F) {
	for i, c := range shortNames {
		f.Add(c[0], shortNames[i/2][0])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if short := Short(a); short == "" && a != "" {
			t.Errorf("nothing is left of %q", a)
		}
		if shown := Unique([]string{a, b}); a != b && shown[a] == shown[b] {
			t.Errorf("%q and %q are both %q", a, b, shown[a])
		}
		Tail(Path(a), len(b))
	})
}
