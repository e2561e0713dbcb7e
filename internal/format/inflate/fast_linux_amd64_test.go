package inflate

import (
	"bytes"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// fenced returns whole pages, with one on each side that faults.
func fenced(t *testing.T, pages int) []byte {
	page := os.Getpagesize()
	all, err := unix.Mmap(-1, 0, (pages+2)*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(all) })
	inner := all[page : len(all)-page]
	if err := unix.Mprotect(inner, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return inner
}

func TestAssemblyStaysInItsBuffersAndAgreesWithGo(t *testing.T) {
	hasBMI2 := cpu.X86.HasBMI2
	t.Cleanup(func() { cpu.X86.HasBMI2 = hasBMI2 })
	random, input, output := rand.New(rand.NewPCG(7, 8)), fenced(t, 4), fenced(t, 2)
	for round := range 1000 {
		packed := deflate(t, sample(random, len(output)+random.IntN(3)*random.IntN(500)), 1+round%9)
		packed = packed[:len(packed)-random.IntN(2)*random.IntN(len(packed)/2)]
		for range random.IntN(3) {
			packed[random.IntN(len(packed))] ^= 1 << random.IntN(8)
		}
		src := input[len(input)-len(packed):]
		copy(src, packed)

		cpu.X86.HasBMI2 = hasBMI2
		done, err := New(output, src).Fill(len(output))
		cpu.X86.HasBMI2 = false
		want := make([]byte, len(output))
		wantDone, wantErr := New(want, src).Fill(len(want))
		if both := min(done, wantDone); (err == nil) != (wantErr == nil) || !bytes.Equal(output[:both], want[:both]) {
			t.Fatalf("round %d: got %d bytes and %v, want %d and %v", round, done, err, wantDone, wantErr)
		}
	}
}
