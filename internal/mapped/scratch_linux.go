package mapped

import "golang.org/x/sys/unix"

// leastScratch is the size below which the heap serves as well.
const leastScratch = 256 << 10

// Scratch returns a large zeroed buffer, and the way to free it. It lies outside the
// heap, where it would make the collector put up with as much garbage again.
func Scratch(size int) (buffer []byte, free func(), err error) {
	if size < leastScratch {
		return make([]byte, size), func() {}, nil
	}
	if buffer, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err != nil {
		return nil, nil, err
	}
	return buffer, func() { _ = unix.Munmap(buffer) }, nil
}

// Populate has the kernel supply the pages of a stretch of scratch now, and not one at a time as they are written.
func Populate(scratch []byte) { _ = unix.Madvise(scratch, unix.MADV_POPULATE_WRITE) }

// Forget lets the pages in a stretch of the file leave memory. They come back if they are read again.
func (f *File) Forget(offset, size uint64) {
	page := uint64(unix.Getpagesize())
	if start, end := (offset+page-1)&^(page-1), min(offset+size, uint64(len(f.Data)))&^(page-1); f.isMapping && start < end {
		_ = unix.Madvise(f.Data[start:end], unix.MADV_DONTNEED)
	}
}
