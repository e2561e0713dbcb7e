package view

import (
	"strings"

	"github.com/backtrail/backtrail/internal/jsonline"
	"github.com/backtrail/backtrail/internal/trace"
)

// jsonVersion is that of every document.
const jsonVersion = 1

type place struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// jsonFunction has the file and line of the definition.
type jsonFunction struct {
	place
	Name    string `json:"name"`
	Library bool   `json:"library,omitempty"`
}

func (o *Options) jsonFunction(f *trace.Function) jsonFunction {
	return jsonFunction{place{f.Name, o.Sources.Path(f.File), f.Line}, f.Shown, f.Library}
}

type jsonSite struct {
	jsonFunction
	CallSite place `json:"call_site,omitzero"`
	Inlined  bool  `json:"inlined,omitempty"`
}

func (o *Options) jsonSite(site *trace.Site) jsonSite {
	return jsonSite{o.jsonFunction(site.Function), o.jsonCallSite(site), site.Inlined}
}

func (o *Options) jsonCallSite(site *trace.Site) place {
	return place{site.Caller.Function, o.Sources.Path(site.Caller.File), site.Caller.Line}
}

func (o *Options) jsonStack(sites []*trace.Site) []jsonSite {
	stack := make([]jsonSite, len(sites))
	for i, site := range sites {
		stack[i] = o.jsonSite(site)
	}
	return stack
}

type jsonValues struct {
	Arguments []jsonArgument `json:"args,omitzero"`
	Result    string         `json:"result,omitempty"`
}

type jsonArgument struct {
	Name  string `json:"name,omitempty"`
	Value string `json:"value"`
}

func newJSONValues(v *trace.Values, arguments, result trace.Record) jsonValues {
	values := jsonValues{Result: v.Result(result)}
	if arguments != 0 {
		values.Arguments = []jsonArgument{}
	}
	for _, argument := range v.Arguments(arguments) {
		values.Arguments = append(values.Arguments, jsonArgument{argument.Name, argument.Text})
	}
	return values
}

// timed leaves a time out if the trace has none.
func timed(t *trace.Trace, nanoseconds int64) *int64 {
	if !t.Timed {
		return nil
	}
	return &nanoseconds
}

// marshal is for values that cannot fail.
func marshal(value any) []byte {
	var text strings.Builder
	_ = jsonline.Write(&text, value)
	return []byte(strings.TrimSuffix(text.String(), "\n"))
}

// fields is marshal without an object's braces.
func fields(object any) []byte {
	text := marshal(object)
	return text[1 : len(text)-1]
}
