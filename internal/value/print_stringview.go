package value

import "github.com/backtrail/backtrail/internal/debuginfo"

// cxxStringView knows the names that libstdc++, libc++ and MSVC's library give a std::string_view's fields.
func cxxStringView(v Value) (Node, bool) {
	pointer, hasPointer := v.find("_M_str", "__data_", "_Mydata")
	length, hasLength := v.find("_M_len", "__size_", "_Mysize")
	if !hasPointer || !hasLength || pointer.Kind != debuginfo.Pointer {
		return Node{}, false
	}
	return counted(pointer, length, nil), true
}
