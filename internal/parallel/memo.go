package parallel

import (
	"hash/maphash"
	"sync"
)

var memoSeed = maphash.MakeSeed()

// Memo remembers results for several cores at once. Its zero value is empty.
type Memo[K comparable, V any] struct {
	shards [16]struct {
		sync.Mutex
		known map[K]V
	}
}

// Get returns the result for a key. Two callers may both work it out.
func (m *Memo[K, V]) Get(key K, work func(K) V) V {
	shard := &m.shards[maphash.Comparable(memoSeed, key)%uint64(len(m.shards))]
	shard.Lock()
	value, ok := shard.known[key]
	shard.Unlock()
	if ok {
		return value
	}
	value = work(key)
	shard.Lock()
	defer shard.Unlock()
	if shard.known == nil {
		shard.known = map[K]V{}
	}
	shard.known[key] = value
	return value
}
