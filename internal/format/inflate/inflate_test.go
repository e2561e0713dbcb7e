package inflate

import (
	"bytes"
	"compress/flate"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

func deflate(t testing.TB, data []byte, level int) []byte {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, level)
	for chunk := range slices.Chunk(data, 50_000) {
		if _, err := w.Write(chunk); err != nil || w.Flush() != nil {
			t.Fatal("cannot compress")
		}
	}
	w.Close()
	return packed.Bytes()
}

// sample mixes bytes of very uneven frequency, which get long codes, with matches of every distance and length.
func sample(random *rand.Rand, size int) []byte {
	var data []byte
	spread := 1 + 30*random.Float64()
	for len(data) < size {
		data = append(data, byte(random.ExpFloat64()*spread))
		if random.IntN(4) == 0 {
			distance := 1 + random.IntN(min(len(data), 1<<random.IntN(16)))
			for range random.IntN(1 << random.IntN(10)) {
				data = append(data, data[len(data)-distance])
			}
		}
	}
	return data[:size]
}

func TestEveryPrefixIsRightAndStaysRight(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 240 {
		want := sample(random, random.IntN(1<<random.IntN(19)))
		got := make([]byte, len(want))
		d := New(got, deflate(t, want, round%12-2))
		for done := 0; done < len(want); {
			asked := min(done+1+random.IntN(20_000), len(want))
			var err error
			if done, err = d.Fill(asked); err != nil || done < asked || !bytes.Equal(got[:done], want[:done]) {
				t.Fatalf("round %d: asked for %d of %d bytes, got %d: %v", round, asked, len(want), done, err)
			}
		}
	}
}

func TestDataThatIsCutShortIsRefused(t *testing.T) {
	want := sample(rand.New(rand.NewPCG(3, 4)), 3000)
	for _, level := range []int{flate.NoCompression, flate.DefaultCompression} {
		packed := deflate(t, want, level)
		for size := range len(packed) - 16 {
			got := make([]byte, len(want))
			if done, err := New(got, packed[:size]).Fill(len(want)); err == nil || !bytes.Equal(got[:done], want[:done]) {
				t.Fatalf("level %d, %d of %d bytes: got %d bytes and %v", level, size, len(packed), done, err)
			}
		}
	}
}

func FuzzAgainstStandardLibrary(f *testing.F) {
	for level := range 4 {
		f.Add(deflate(f, sample(rand.New(rand.NewPCG(5, 6)), 40<<(2*level)), 2*level))
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		const room = 1 << 16
		want, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), room))
		got := make([]byte, room+1<<16)
		done, _ := New(got, packed).Fill(room)
		if both := min(done, len(want)); !bytes.Equal(got[:both], want[:both]) || err == nil && len(want) < room && done != len(want) {
			t.Fatalf("got %d bytes, want %d (%v)", done, len(want), err)
		}
	})
}
