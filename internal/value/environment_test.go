package value

import (
	"bytes"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/snapshot"
)

func TestStartupSearchEndsInAnyRegion(t *testing.T) {
	memory := snapshot.Blocks{{Address: 0, Data: bytes.Repeat([]byte("A"), 16<<10)}}
	for _, region := range []snapshot.Region{{Start: 0, End: 20}, {Start: 0, End: 4099}, {Start: 1 << 63, End: 20}, {Start: 4096, End: 4099}} {
		s := &snapshot.Snapshot{Arch: x86.AMD64, Memory: memory, Regions: []snapshot.Region{region}}
		if found := newEnvironment(s).startup(); found != (startup{}) {
			t.Errorf("in %+v it found %+v", region, found)
		}
	}
}
