package view

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/backtrail/backtrail/internal/jsonline"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Slowest writes the longest calls, with when each began and who called it.
func Slowest(w io.Writer, t *trace.Trace, calls []*trace.Slow, options Options) error {
	if len(calls) == 0 {
		return nil
	}
	out, values := bufio.NewWriter(w), t.Values()
	var startWidth, threadWidth int
	for _, call := range calls {
		if startWidth = max(startWidth, len(instant(call.Start))); len(t.Threads) > 1 {
			threadWidth = max(threadWidth, len("thread"), len(strconv.Itoa(call.Thread.ID)))
		}
	}
	columns := func(duration, self, start, thread string) string {
		text := fmt.Sprintf("%*s  %*s  %*s  ", durationWidth, duration, durationWidth, self, startWidth, start)
		if threadWidth > 0 {
			text += fmt.Sprintf("%*s  ", threadWidth, thread)
		}
		return text
	}
	fmt.Fprintln(out, options.Palette.Paint(terminal.Strong, columns("duration", "self", "began", "thread")+"call"))
	for _, call := range calls {
		left := columns(duration(call.Duration), duration(call.Self), instant(call.Start), strconv.Itoa(call.Thread.ID))
		fmt.Fprint(out, left, options.wrap(options.slowWords(call, values, len(left)), len(left), 2), "\n")
	}
	first, thread := calls[0], ""
	if threadWidth > 0 {
		thread = fmt.Sprint(" --thread ", first.Thread.ID)
	}
	advice := fmt.Sprintf("To see into the first, replay with --from %s --to %s%s", exact(first.Start), exact(first.Start+max(first.Duration, 1)), thread)
	if first.Depth == 0 && first.Self < first.Duration/2 && options.Filter.Function == nil {
		advice = "--sort self passes over the calls that only waited for others, and --function ranks the calls of one."
	}
	fmt.Fprintf(out, "\n%s\n%s", options.faint("%s", advice), options.foldedNote())
	return out.Flush()
}

func (o *Options) slowWords(call *trace.Slow, values *trace.Values, indent int) []word {
	text, width := o.values(values, call.Arguments, call.Result)
	words := []word{o.word(terminal.Function, o.fit(call.Function.Shown, indent)).plus(word{text, width})}
	words[0] = words[0].plus(word{o.marks(&call.Outcome), len(o.plain().marks(&call.Outcome))})
	functions := make([]*trace.Function, len(call.Stack))
	for i, site := range call.Stack {
		functions[i] = site.Function
	}
	if words = append(words, o.chainWords([]*trace.Site{call.Site}, functions, indent)...); call.Depth > len(functions) {
		words = append(words, o.word(terminal.Faint, "< ... "+terminal.Number(call.Depth-len(functions))+" more"))
	}
	return words
}

// SlowestJSON writes the same calls as one line of JSON.
func SlowestJSON(w io.Writer, t *trace.Trace, calls []*trace.Slow, options Options) error {
	type call struct {
		Process int `json:"process"`
		Thread  int `json:"thread"`
		Depth   int `json:"depth"`
		jsonSite
		Start    int64 `json:"start_ns"`
		Duration int64 `json:"duration_ns"`
		Self     int64 `json:"self_ns"`
		jsonValues
		Cut   bool       `json:"cut,omitempty"`
		Ended string     `json:"ended"`
		Stack []jsonSite `json:"stack"`
	}
	document := struct {
		Version  int      `json:"version"`
		Calls    []call   `json:"calls"`
		Warnings []string `json:"warnings,omitempty"`
	}{jsonVersion, []call{}, t.Notes()}
	values := t.Values()
	for _, c := range calls {
		document.Calls = append(document.Calls, call{
			c.Thread.Process, c.Thread.ID, c.Depth, options.jsonSite(c.Site), c.Start, c.Duration, c.Self,
			newJSONValues(values, c.Arguments, c.Result), c.Cut, c.Ended.String(), options.jsonStack(c.Stack),
		})
	}
	return jsonline.Write(w, document)
}
