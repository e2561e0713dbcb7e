package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/backtrail/backtrail/internal/trace"
)

const bufferSize = 64 << 10

// ReplayJSON writes a line of JSON for each call.
func ReplayJSON(w io.Writer, t *trace.Trace, options Options) error {
	out := bufio.NewWriterSize(w, bufferSize)
	// What is the same for each call from a site is encoded once.
	sites, values := map[*trace.Site][]byte{}, t.Values()
	for _, thread := range t.Select(options.Filter) {
		start := fmt.Sprintf(`{"process":%d,"thread":%d,"depth":`, thread.Process, thread.ID)
		for call, err := range t.Calls(thread, options.Filter) {
			if err != nil {
				return cmp.Or(out.Flush(), err)
			}
			site, ok := sites[call.Site]
			if !ok {
				site = fields(options.jsonSite(call.Site))
				sites[call.Site] = site
			}
			line := strconv.AppendInt(append(out.AvailableBuffer(), start...), int64(call.Depth), 10)
			if line = append(append(line, ','), site...); t.Timed {
				line = strconv.AppendInt(append(line, `,"start_ns":`...), call.Start, 10)
				line = strconv.AppendInt(append(line, `,"duration_ns":`...), call.Duration, 10)
			}
			if call.Arguments != 0 || call.Result != 0 {
				if text := fields(newJSONValues(values, call.Arguments, call.Result)); len(text) > 0 {
					line = append(append(line, ','), text...)
				}
			}
			if call.Cut {
				line = append(line, `,"cut":true`...)
			}
			if _, err := out.Write(append(append(append(line, `,"ended":"`...), call.Ended.String()...), "\"}\n"...)); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}
