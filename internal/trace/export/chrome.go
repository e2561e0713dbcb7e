package export

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/trace"
)

// writeChrome writes the Trace Event Format, which Perfetto reads: a complete event for each call.
func writeChrome(w io.Writer, job *Job) error {
	if err := job.needTimes(); err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, bufferSize)
	fmt.Fprint(out, `{"displayTimeUnit":"ns","traceEvents":[`)
	sites, values := map[*trace.Site]string{}, job.Values()
	separator := "\n"
	for _, thread := range job.Select(job.Filter) {
		ids := fmt.Sprintf(`"pid":%d,"tid":%d`, thread.Process, thread.ID)
		fmt.Fprintf(out, `%s{"ph":"M",%s,"name":"process_name","args":{"name":%s}}`, separator, ids, quote(names.Base(thread.Program)))
		separator = ",\n"
		fmt.Fprintf(out, `%s{"ph":"M",%s,"name":"thread_name","args":{"name":%s}}`, separator, ids, quote(thread.Name))
		start := separator + `{"ph":"X",` + ids + `,"ts":`
		for call, err := range job.Calls(thread, job.Filter) {
			if err != nil {
				return err
			}
			site, ok := sites[call.Site]
			if !ok {
				site = chromeSite(call.Site)
				sites[call.Site] = site
			}
			line := appendMicroseconds(append(out.AvailableBuffer(), start...), call.Start)
			line = append(appendMicroseconds(append(line, `,"dur":`...), call.Duration), site...)
			for i, argument := range values.Arguments(call.Arguments) {
				// The prefix keeps a parameter named "from" apart from our own key.
				line = fmt.Appendf(line, ",%s:%s", quote("arg "+argumentName(i, argument)), quote(argument.Text))
			}
			if result := values.Result(call.Result); result != "" {
				line = fmt.Appendf(line, `,"return":%s`, quote(result))
			}
			if call.Ended != trace.Return {
				line = append(append(append(line, `,"ended":"`...), call.Ended.String()...), '"')
			}
			if _, err := out.Write(append(line, "}}"...)); err != nil {
				return err
			}
		}
	}
	fmt.Fprint(out, "\n]}\n")
	return out.Flush()
}

// chromeSite returns an event's name and the start of its arguments.
func chromeSite(site *trace.Site) string {
	from := site.ShownCaller
	if site.Caller.Line > 0 {
		from = fmt.Sprintf("%s:%d", names.Base(site.Caller.File), site.Caller.Line)
	}
	return fmt.Sprintf(`,"name":%s,"args":{"from":%s`, quote(site.Function.Shown), quote(from))
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

func appendMicroseconds(text []byte, nanoseconds int64) []byte {
	nanoseconds = max(nanoseconds, 0)
	part := nanoseconds % 1000
	return append(strconv.AppendInt(text, nanoseconds/1000, 10), '.', '0'+byte(part/100), '0'+byte(part/10%10), '0'+byte(part%10))
}
