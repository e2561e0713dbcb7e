package analyze

import (
	"time"

	"github.com/backtrail/backtrail/internal/snapshot/tls"
	"github.com/backtrail/backtrail/report"
)

// addContext says when and where the process ran, and what Windows knows of its crash.
func (b *builder) addContext(r *report.Report) {
	s, o := b.snapshot, b.options
	plain := func(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
	r.Context = report.Context{Name: s.Name(), Time: plain(s.Context.Time), FileDate: plain(s.Context.FileDate), System: s.Context.Release}
	if o.Locals || o.Anatomy || o.Page {
		r.Context.CommandLine = s.Context.CommandLine
	}
	if r.Crash == nil || s.Fault == nil || s.Fault.Exception == 0 {
		return
	}
	for _, parameter := range s.Fault.Parameters {
		r.Crash.Parameters = append(r.Crash.Parameters, report.Address(parameter))
	}
	if address, err := tls.New(s).LastError(s.Threads[0]); err == nil {
		if code, ok := s.Uint(address, 4); ok {
			r.Crash.LastError = new(uint32(code))
		}
	}
}
