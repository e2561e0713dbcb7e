package addr2line

import (
	"math"
	"math/bits"
	"slices"
)

// link is one function of an answer, ready to print.
type link struct {
	function, file      string
	line, discriminator uint32
}

// batch is the space that one batch of questions is resolved in, and the next one after it.
type batch struct {
	// addresses are those of the questions, roughly sorted. ranks has each question's index among them, or -1.
	addresses      []uint64
	ranks, buckets []int32
	// links holds the answers for each run of chunkSize addresses, and ends where in its run each answer ends.
	chunkSize int
	links     [][]link
	ends      []int32
}

func resized[T any](slice []T, size int) []T { return slices.Grow(slice[:0], size)[:size] }

// sort deals the questions into about as many buckets as there are questions.
func (b *batch) sort(questions []question) {
	low, high, count := uint64(math.MaxUint64), uint64(0), 0
	for _, q := range questions {
		if q.placed {
			low, high, count = min(low, q.address), max(high, q.address), count+1
		}
	}
	bucketBits := bits.Len(uint(count))
	shift := max(bits.Len64(high-low)-bucketBits, 0)
	b.ranks, b.addresses, b.buckets = resized(b.ranks, len(questions)), resized(b.addresses, count), resized(b.buckets, 1<<bucketBits+1)
	clear(b.buckets)
	for _, q := range questions {
		if q.placed {
			b.buckets[(q.address-low)>>shift+1]++
		}
	}
	for i := range b.buckets[1:] {
		b.buckets[i+1] += b.buckets[i]
	}
	for i, q := range questions {
		if b.ranks[i] = -1; q.placed {
			next := &b.buckets[(q.address-low)>>shift]
			b.ranks[i], b.addresses[*next] = *next, q.address
			*next++
		}
	}
}

// answer returns the chain that was found for a question.
func (b *batch) answer(question int) []link {
	rank, start := int(b.ranks[question]), int32(0)
	if rank < 0 {
		return nil
	}
	if rank%b.chunkSize > 0 {
		start = b.ends[rank-1]
	}
	return b.links[rank/b.chunkSize][start:b.ends[rank]]
}
