package record

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
)

// selection is --only and --exclude. It is safe for concurrent use.
type selection struct {
	only, exclude *names.Pattern
	// matched is set once only has.
	matched atomic.Bool
}

func newSelection(options Options) (_ *selection, err error) {
	s := &selection{}
	if s.only, err = names.Compile(options.Only...); err == nil {
		s.exclude, err = names.Compile(options.Exclude...)
	}
	return s, err
}

func (s *selection) isEmpty() bool { return s.only == nil && s.exclude == nil }

// wants reports whether to record the function that has some linkage names.
func (s *selection) wants(linkage ...string) bool {
	if s.isEmpty() {
		return true
	}
	chosen, excluded := s.only == nil, false
	for _, name := range linkage {
		name = symbol.Demangle(strings.TrimSuffix(name, symbol.PLTSuffix))
		chosen, excluded = chosen || s.only.Match(name), excluded || s.exclude != nil && s.exclude.Match(name)
	}
	if chosen && !s.matched.Load() {
		s.matched.Store(true)
	}
	return chosen && !excluded
}

func (s *selection) excludes(linkage string) bool {
	return s.exclude != nil && s.exclude.Match(symbol.Demangle(linkage))
}

// exceptions returns the addresses of the functions that are not treated as one with no name is, in order.
func (s *selection) exceptions(symbols *symbol.Table) []uint64 {
	byAddress := map[uint64][]string{}
	for function := range symbols.All() {
		if !function.Data {
			byAddress[function.Address] = append(byAddress[function.Address], function.Name)
		}
	}
	var addresses []uint64
	for address, linkage := range byAddress {
		if s.wants(linkage...) != (s.only == nil) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// selectFunctions tells a program which of a module's functions with hooks to record. It asks twice, first for the size.
func (r *Recorder) selectFunctions(q *question, room []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var addresses []uint64
	if image := r.names.images[q.module]; image != nil {
		if _, ok := r.exceptions[image]; !ok {
			r.exceptions[image] = r.selection.exceptions(image.Symbols())
		}
		addresses = r.exceptions[image]
	}
	if q.flags, q.size = 0, 8*uint64(len(addresses)); r.selection.only == nil {
		q.flags = 1
	}
	if uint64(len(room)) >= q.size {
		q.count = uint32(len(addresses))
		for i, address := range addresses {
			binary.NativeEndian.PutUint64(room[8*i:], address)
		}
	}
}
