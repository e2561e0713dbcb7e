package logs

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/symbol"
)

// Each reading of a trace asks an image the same few things, and a log repeats its traces. So a binary keeps the answers.

func remembered[Answer any](table map[uint64]Answer, address uint64, find func(uint64) Answer) Answer {
	answer, known := table[address]
	if !known {
		if len(table) >= maxRemembered {
			clear(table)
		}
		answer = find(address)
		table[address] = answer
	}
	return answer
}

// callsBefore is the image's CallsBefore.
func (b *binary) callsBefore(returns uint64) []cpu.Call {
	return remembered(b.calls, returns, b.CallsBefore)
}

type callSite struct {
	inCall  uint64
	follows bool
}

// CallSite is the image's.
func (b *binary) CallSite(returns uint64) (inCall uint64, follows bool) {
	site := remembered(b.sites, returns, func(returns uint64) (site callSite) {
		site.inCall, site.follows = b.findCallSite(returns)
		return site
	})
	return site.inCall, site.follows
}

func (b *binary) followsCall(returns uint64) bool {
	_, follows := b.CallSite(returns)
	return follows
}

type extent struct {
	start, end uint64
	known      bool
}

// Extent is the image's.
func (b *binary) Extent(address uint64) (start, end uint64, ok bool) {
	e := remembered(b.extents, address, func(address uint64) (e extent) {
		e.start, e.end, e.known = b.Image.Extent(address)
		return e
	})
	return e.start, e.end, e.known
}

// chainAt returns the calls that are inlined at an address. The caller must not change them.
func (b *binary) chainAt(address uint64) []symbol.Frame {
	return remembered(b.chains, address, func(address uint64) []symbol.Frame {
		if origin.IsRuntime(b.Path) {
			return b.Symbols().Lookup(address, nil)
		}
		return b.Symbols().LookupUnfolded(address, symbol.Caller{})
	})
}
