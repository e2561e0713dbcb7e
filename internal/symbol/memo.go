package symbol

import (
	"hash/maphash"
	"sync"
)

var memoSeed = maphash.MakeSeed()

// memo remembers results for several cores at once. Its zero value is empty.
type memo[K comparable, V any] struct {
	shards [16]struct {
		sync.Mutex
		known map[K]V
	}
}

// get returns the result for a key. Two callers may both work it out.
func (m *memo[K, V]) get(key K, work func(K) V) V {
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
