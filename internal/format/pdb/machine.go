package pdb

import stdpe "debug/pe"

// CodeView numbers registers, and describes frames, in a way of its own for each CPU. These are the two that we read.

func (f *File) isX86() bool { return f.Machine == stdpe.IMAGE_FILE_MACHINE_I386 }

func (f *File) isX64() bool { return f.Machine == stdpe.IMAGE_FILE_MACHINE_AMD64 }

// PointerSize returns the size of the image's pointers.
func (f *File) PointerSize() int {
	if f.isX86() || f.Machine == stdpe.IMAGE_FILE_MACHINE_ARMNT {
		return 4
	}
	return 8
}
