package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// writeLog writes a server's log with a crash every few megabytes. One line in so many has a pointer in it.
func writeLog(b *testing.B, size, pointerEvery int, trace string) string {
	random := rand.New(rand.NewPCG(1, 2))
	messages := []string{
		"GET /api/v2/items/%d?fields=price,stock 200 in 12 ms", "pipeline step %d skipped: the index is up to date",
		"accepted a connection from 10.0.3.7:%d [tls=1.3, alpn=h2]", `{"event":"flush","bytes":%d,"path":"/var/lib/shop/wal.0041"}`,
	}
	pointers := []string{" session=%#x", " for the object at %#x", " buffer: %#x", " [%#x] done"}
	var log bytes.Buffer
	for line := 1; log.Len() < size; line++ {
		fmt.Fprintf(&log, "2026-03-01T12:%02d:%02d.%06dZ web-1 shop[4182]: INFO ", line/60%60, line%60, random.IntN(1e6))
		fmt.Fprintf(&log, messages[random.IntN(len(messages))], random.IntN(1e5))
		if line%pointerEvery == 0 {
			fmt.Fprintf(&log, pointers[random.IntN(len(pointers))], 0x7f21a4000000+random.Uint64N(1<<24))
		}
		if log.WriteByte('\n'); line%50_000 == 0 {
			log.WriteString(trace)
		}
	}
	return testbed.Write(b, filepath.Join(b.TempDir(), "log"), log.Bytes())
}

func BenchmarkDecode(b *testing.B) {
	program := testbed.GCC.Build(b, testbed.Root("examples", "print-trace.c"), "-g")
	trace := testbed.Command{Args: []string{program}}.Run(b).Stderr
	size := 200e6 * float64(scale())
	costs := measure(b, 3,
		ours(b, "decode", writeLog(b, int(size), 20, trace)),
		ours(b, "decode", writeLog(b, int(size), 1, trace)),
		ours(b, "decode", writeLog(b, int(size/10), 20, trace)))
	atLeast("decode, a server's log", size/1e6/costs[0].wall.Seconds(), 100, "MB/s")
	atLeast("decode, a pointer on every line", size/1e6/costs[1].wall.Seconds(), 100, "MB/s")
	atMost("decode, peak memory beyond that for a tenth of the log", costs[0].megabytes-costs[2].megabytes, 10, "MB")
}
