package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

// Context is when and where a process ran.
type Context struct {
	// Name is what the program was started as, which may be a link to it.
	Name string `json:"name,omitempty"`
	// Time is that of the crash, or of the look at the process. A core holds none, so there it is FileDate that is set.
	Time     time.Time `json:"time,omitzero"`
	FileDate time.Time `json:"file_date,omitzero"`
	// System is its name and version, as in "Windows 10.0.19045".
	System string `json:"system,omitempty"`
	// CommandLine may hold secrets, so it comes only with the contents of memory.
	CommandLine string `json:"command_line,omitempty"`
}

// context returns those facts as phrases, with what Windows adds to a crash.
func (r *Report) context() (facts []string) {
	const layout = "2006-01-02 15:04:05 UTC"
	if !r.Context.Time.IsZero() {
		facts = append(facts, r.Context.Time.UTC().Format(layout))
	} else if !r.Context.FileDate.IsZero() {
		facts = append(facts, "File dated "+r.Context.FileDate.UTC().Format(layout))
	}
	if r.Context.System != "" {
		facts = append(facts, r.Context.System)
	}
	for _, m := range r.Modules {
		if m.Version != "" && (m.Main || r.crashed() && len(r.Threads) > 0 && len(r.Threads[0].Frames) > 0 && m.Path == r.Threads[0].Frames[0].Module) {
			facts = append(facts, names.Base(m.Path)+" "+m.Version)
		}
	}
	crash := cmp.Or(r.Crash, &Crash{})
	// Those of a refused access are its kind and its address.
	if len(crash.Parameters) > 0 && (crash.Access == "" || len(crash.Parameters) > 2) {
		facts = append(facts, "parameters "+strings.Trim(fmt.Sprint(crash.Parameters), "[]"))
	}
	if crash.LastError != nil && *crash.LastError != 0 {
		facts = append(facts, fmt.Sprintf("GetLastError %d", *crash.LastError))
	}
	return facts
}

func (t *textWriter) context() {
	if facts := t.report.context(); len(facts) > 0 {
		t.paragraph(0, terminal.Plain, "", terminal.Faint, strings.Join(facts, ", ")+".")
	}
	if command := t.report.Context.CommandLine; command != "" {
		t.paragraph(0, terminal.Faint, "command: ", terminal.Faint, command)
	}
}
