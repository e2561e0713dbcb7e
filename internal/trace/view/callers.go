package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Callers writes each path to some functions. If those that fit leave much unsaid, the direct callers come first.
func Callers(w io.Writer, t *trace.Trace, callers *trace.Callers, options Options) error {
	out := bufio.NewWriter(w)
	var shown trace.Usage
	for _, path := range options.pathsToShow(callers.Paths) {
		shown.Calls, shown.Time = shown.Calls+path.Calls, shown.Time+path.Time
	}
	if len(callers.Direct) > 1 && (!isTrifle(callers.Calls-shown.Calls, callers.Calls) || !isTrifle(callers.Time-shown.Time, callers.Time)) {
		options.writePaths(out, t, callers, callers.Direct, "caller")
		fmt.Fprintln(out)
	}
	options.writePaths(out, t, callers, callers.Paths, "path")
	fmt.Fprintf(out, "\n%s by %s", terminal.Count(callers.Calls, "call"), terminal.Count(len(callers.Paths), "path"))
	if t.Timed {
		fmt.Fprint(out, ", for ", trimmed(callers.Time))
	}
	fmt.Fprintln(out)
	return out.Flush()
}

func (o *Options) writePaths(out *bufio.Writer, t *trace.Trace, callers *trace.Callers, paths []*trace.Path, noun string) {
	width := max(len("calls"), len(terminal.Number(callers.Calls)))
	heading := fmt.Sprintf("%*s  ", width, "calls")
	if t.Timed {
		heading += fmt.Sprintf("%*s  ", durationWidth, "total")
	}
	fmt.Fprintln(out, o.Palette.Paint(terminal.Strong, heading+noun))
	shown := o.pathsToShow(paths)
	for _, path := range shown {
		if fmt.Fprintf(out, "%*s  ", width, terminal.Number(path.Calls)); t.Timed {
			fmt.Fprint(out, duration(path.Time), "  ")
		}
		fmt.Fprintln(out, o.wrap(o.pathWords(path, len(heading)), len(heading), 0))
	}
	if rest := paths[len(shown):]; len(rest) > 0 {
		var calls int64
		for _, path := range rest {
			calls += path.Calls
		}
		fmt.Fprintln(out, o.faint("... %s, with %s. --top 0 shows all.", terminal.Count(len(rest), "more "+noun), terminal.Count(calls, "call")))
	}
}

func (o *Options) pathsToShow(paths []*trace.Path) []*trace.Path {
	n := min(cmp.Or(o.Top, len(paths)), len(paths))
	for o.Terse && n < len(paths) && n > 1 && isTrifle(paths[n-1].Calls, paths[0].Calls) && isTrifle(paths[n-1].Time, paths[0].Time) {
		n--
	}
	return paths[:n]
}

// isTrifle reports whether a number is at most a hundredth of another.
func isTrifle(n, beside int64) bool { return n <= beside/100 }

func (o *Options) pathWords(path *trace.Path, indent int) []word {
	functions, whole := chainFunctions(path.Above)
	words := append([]word{o.word(terminal.Function, o.fit(path.Function.Shown, indent))}, o.chainWords(path.Sites, functions, indent)...)
	if !whole {
		words = append(words, o.word(terminal.Faint, "< ... (too deep, or too many paths)"))
	}
	if path.Recursive {
		words = append(words, o.word(terminal.Faint, "(recursion folded)"))
	}
	return words
}

// chainFunctions lists a chain's functions, the innermost first, and reports whether those are all.
func chainFunctions(chain *trace.Chain) (functions []*trace.Function, whole bool) {
	for ; chain != nil && chain.Function != nil; chain = chain.Above {
		functions = append(functions, chain.Function)
	}
	return functions, chain == nil
}

// CallersJSON writes the paths as one line of JSON. There may be very many, so they are encoded one by one.
func CallersJSON(w io.Writer, t *trace.Trace, callers *trace.Callers, options Options) error {
	type usage struct {
		Calls int64  `json:"calls"`
		Total *int64 `json:"total_ns,omitempty"`
	}
	type path struct {
		usage
		Stack     []jsonFunction `json:"stack"`
		CallSites []place        `json:"call_sites,omitempty"`
		Truncated bool           `json:"truncated,omitempty"`
	}
	out := bufio.NewWriterSize(w, bufferSize)
	fmt.Fprintf(out, `{%s,"paths":[`, fields(struct {
		Version int `json:"version"`
		usage
		Warnings []string `json:"warnings,omitempty"`
	}{jsonVersion, usage{callers.Calls, timed(t, callers.Time)}, t.Notes()}))
	for i, p := range callers.Paths[:min(cmp.Or(options.Top, len(callers.Paths)), len(callers.Paths))] {
		functions, whole := chainFunctions(p.Above)
		entry := path{usage{p.Calls, timed(t, p.Time)}, []jsonFunction{options.jsonFunction(p.Function)}, nil, !whole}
		for _, f := range functions {
			entry.Stack = append(entry.Stack, options.jsonFunction(f))
		}
		for _, site := range p.Sites {
			if site.Caller != (trace.Place{}) {
				entry.CallSites = append(entry.CallSites, options.jsonCallSite(site))
			}
		}
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		if _, err := out.Write(marshal(entry)); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}
