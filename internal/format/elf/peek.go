package elf

import "github.com/backtrail/backtrail/internal/mapped"

// Peek shows the file at a path to use, unless it cannot be read or is not ELF. No view of it outlasts the call.
func Peek(path string, use func(*File)) {
	file, err := mapped.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if parsed, err := Parse(file.Data); err == nil {
		use(parsed)
	}
}
