package value

import "github.com/backtrail/backtrail/internal/debuginfo"

func rustString(v Value) (Node, bool) {
	return rustSequence(v, &debuginfo.Type{Kind: debuginfo.Char, Size: 1})
}

func rustSlice(v Value) (Node, bool) { return rustSequence(v, nil) }

// rustVec takes the type of the elements from the Vec's arguments, since its pointer is one to bytes.
func rustVec(v Value) (Node, bool) {
	if v.Layout == nil || len(v.Layout().Parameters) == 0 {
		return Node{}, false
	}
	return rustSequence(v, v.Layout().Parameters[0])
}

// rustSequence reads a slice, or a Vec. A nil element means what its pointer points at.
func rustSequence(v Value, element *debuginfo.Type) (Node, bool) {
	pointer, hasPointer := v.find("data_ptr", "ptr")
	length, hasLength := v.find("length", "len")
	// A Vec's pointer is wrapped in Unique and NonNull.
	for i := 0; hasPointer && pointer.Kind == debuginfo.Struct && i < maxDepth; i++ {
		pointer, hasPointer = pointer.find("pointer")
	}
	if !hasPointer || !hasLength || pointer.Kind != debuginfo.Pointer {
		return Node{}, false
	}
	return counted(pointer, length, element), true
}
