package inflate

import (
	"bytes"
	"hash/adler32"
	"math/rand/v2"
	"testing"
)

func TestAdler32AgreesWithStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	inputs := [][]byte{nil, bytes.Repeat([]byte{0xff}, 3<<20+77)}
	for range 200 {
		inputs = append(inputs, sample(random, random.IntN(3000)))
	}
	for _, data := range inputs {
		cut := random.IntN(len(data) + 1)
		if got, want := UpdateAdler32(UpdateAdler32(1, data[:cut]), data[cut:]), adler32.Checksum(data); got != want {
			t.Fatalf("%d bytes, cut at %d, give %#x, want %#x", len(data), cut, got, want)
		}
	}
}

func BenchmarkAdler32(b *testing.B) {
	data := sample(rand.New(rand.NewPCG(7, 8)), 32<<10)
	for name, sum := range map[string]func(){"ours": func() { UpdateAdler32(1, data) }, "standard": func() { adler32.Checksum(data) }} {
		b.Run(name, func(b *testing.B) {
			for b.SetBytes(int64(len(data))); b.Loop(); {
				sum()
			}
		})
	}
}
