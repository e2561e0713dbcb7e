package origin

import "testing"

const hash = "17h0123456789abcdefE"

func TestOrigins(t *testing.T) {
	cxx := func(function, file string) Code { return Code{Function: function, File: file} }
	rust := func(function, file string) Code { return Code{Function: function, Linkage: "_ZN1x" + hash, File: file} }
	in := func(library, program string) Code { return Code{Function: "f", Library: library, Program: program} }
	for want, codes := range map[Origin][]Code{
		Own: {
			{}, cxx("main", ""), cxx("strategy_run", ""), cxx("read(Socket&)", ""), cxx("read", "/src/io.c"), cxx("__helper", "src/util.c"),
			cxx("core::Engine::run()", ""), cxx("alloc::Pool::get()", "/usr/src/app/pool.cpp"), cxx("main", "/home/me/musl/t.c"),
			cxx("std::vector<int, std::allocator<int> > make<int>(int)", ""), cxx("std::string const& pick<int>(int)", ""),
			cxx("decltype (std::declval<int>()) call<int>(int)", ""), cxx("main::{lambda(std::string const&)#1}::operator()(int) const", ""),
			cxx("std::ostream& operator<< <int>(std::ostream&, Box<int>)", ""), cxx("(anonymous namespace)::free(int)", ""),
			cxx("std::hash<Key>::operator()(Key const&) const", "/src/key.h"), cxx("Pool::operator new(unsigned long)", ""),
			cxx("__static_initialization_and_destruction_0(int, int)", ""), cxx("`anonymous namespace'::run(int)", `C:\src\a.cpp`),
			rust("app::main", ""), rust("<app::Row as core::fmt::Display>::fmt", ""), rust("<alloc::vec::Vec<T> as app::Sum>::sum", ""),
			rust("<u32 as app::Sum>::sum", ""), rust("<&app::Row as core::ops::arith::Add>::add", ""), rust("core::run", "/src/core/src/lib.rs"),
			rust("app::check", "/rustc/59807616e/library/core/src/macros/mod.rs"),
			{Function: "<app::Row>::get", Linkage: "_RNvMs_Cs1a_3appNtB4_3Row3get"},
			in("/home/me/build/libc-client.so", "/home/me/app"), in("/usr/local/lib/libapp.so.1", "/usr/local/bin/app"),
			in("/usr/lib/ceph/libceph-common.so.2", "/usr/bin/rados"), in(`C:\App\plugin.dll`, `C:\App\app.exe`),
		},
		Dependency: {
			cxx("boost::any_cast<int>(boost::any&)", "/usr/include/boost/any.hpp"), cxx("fmt::format()", "/b/_deps/fmt-src/format.h"),
			rust("serde_json::de::from_str", "/home/me/.cargo/registry/src/index.crates.io-1949/serde_json-1.0.1/src/de.rs"),
			rust("gimli::read::abbrev::Attributes::push", ""),
			rust("tokio::spawn", `C:\Users\me\.cargo\git\checkouts\tokio-1\a\src\lib.rs`),
			in("/lib/x86_64-linux-gnu/libz.so.1", "/home/me/app"), in(`C:\WINDOWS\System32\user32.dll`, `C:\App\app.exe`),
		},
		Runtime: {
			cxx("abort", ""), cxx("__pthread_kill_implementation.constprop.0", ""), cxx("_int_free", ""), cxx("unlink_chunk.isra.0", ""),
			cxx("malloc", "./malloc/malloc.c"), cxx("sysmalloc_mmap", "/build/glibc-2.36/malloc/malloc.c"), cxx("raise", "src/signal/raise.c"),
			cxx("memcpy", "/usr/include/x86_64-linux-gnu/bits/string_fortified.h"), cxx("_Unwind_Resume", ""), cxx("operator new[](unsigned long)", ""),
			cxx("void std::__invoke_impl<void, main::{lambda()#1}>(std::__invoke_other, main::{lambda()#1}&&)", ""),
			cxx("Row* std::__1::copy[abi:ne190107]<Row*>(Row*)", ""), cxx("std::vector<Row>::operator[](unsigned long)", "/opt/odd/vector.h"),
			cxx("bool __gnu_cxx::operator< <Row*>(Row*)", ""), cxx("decltype (f()) std::__1::__invoke<F>(F&&)", ""),
			cxx("operator()", "/usr/lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/std_function.h"),
			cxx("_Func_impl", `C:\Program Files\Microsoft Visual Studio\2022\Community\VC\Tools\MSVC\14.38.33130\include\functional`),
			cxx("invoke_main()", `D:\a\_work\1\s\src\vctools\crt\vcstartup\src\startup\exe_common.inl`), cxx("_CxxThrowException", ""),
			cxx("runtime.sigpanic", "/opt/go/src/runtime/signal_unix.go"), cxx("rust_begin_unwind", ""),
			rust("core::ptr::drop_in_place<app::Row>", ""), rust("<alloc::vec::Vec<app::Row> as core::ops::drop::Drop>::drop", ""),
			rust("<&T as core::fmt::Debug>::fmt", ""), rust("<fn() -> app::Row as core::ops::function::FnOnce<()>>::call_once", ""),
			rust("<usize as core::slice::index::SliceIndex<[T]>>::index", ""), rust("<[T]>::len", ""),
			rust("unwrap<app::Row>", "/rustc/59807616e/library/core/src/option.rs"), rust("hashbrown::raw::find", "/rust/deps/hashbrown-0.15/src/raw.rs"),
			{Function: "<&app::Row as core::fmt::Debug>::fmt", Linkage: "_RNvXs1g_NtCs2b_4core3fmtRNtCs1a_3app3RowNtB6_5Debug3fmt"},
			{Function: "<app::Rows as core::iter::Iterator>::sum::<u8>", Linkage: "_RINvYNtCs1a_3app4RowsNtNtCs2b_4core4iter8Iterator3sumhE"},
			{Function: "__rustc::rust_panic", Linkage: "_RNvCs1a_7___rustc10rust_panic"},
			in("/lib/libc-2.28.so", "/usr/bin/app"), in("/opt/gcc/lib64/libstdc++.so.6.0.30", "app"), in("/lib/ld-musl-x86_64.so.1", "/bin/app"),
			in("[vdso]", "app"), in(`C:\App\VCRUNTIME140D.dll`, `C:\App\app.exe`), in("/r/libstd-5f1c0a.so", "app"),
		},
	} {
		for _, code := range codes {
			if got := Of(code); got != want {
				t.Errorf("%+v is of origin %d, want %d", code, got, want)
			}
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add("<a::B as c::D>::e", "_RNvXs_Cs1a_3app", "a.rs")
	f.Add("int std::f<(1>2)>(int)", "_Z1f", "/usr/include/a.h")
	f.Fuzz(func(t *testing.T, function, linkage, file string) {
		if got := Of(Code{Library: "libc.so.6", Function: function, Linkage: linkage, File: file}); got != Runtime {
			t.Errorf("code in the C library is of origin %d", got)
		}
		Of(Code{Function: function, Linkage: linkage, File: file})
	})
}
