package crash

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

func TestAReportReadBackFromJSONIsWrittenTheSame(t *testing.T) {
	program := testbed.GCC.Build(t, filepath.Join("testdata", "crashes.c"), "-g", "-O1", "-pthread")
	for _, how := range []string{"null_write", "in_handler", "ping", "asserts"} {
		core, page := testbed.GCC.Core(t, program, how), filepath.Join(t.TempDir(), "page.html")
		for _, flags := range [][]string{nil, {"--locals"}, {"--anatomy"}, {"--html", page}} {
			want := testbed.Backtrail(t, append([]string{"core", "--all", core}, flags...)...)
			want.Dir, _ = filepath.Abs(".")
			read := reports.OfDump(t, core, flags...)
			var text, html bytes.Buffer
			if err := errors.Join(read.WriteText(&text, report.TextOptions{All: true}), read.WriteHTML(&html)); err != nil {
				t.Fatal(err)
			}
			if want := want.Output(t); text.String() != want {
				t.Errorf("%s %v reads back as\n%s\nwant\n%s", how, flags, &text, want)
			}
			if len(flags) == 2 && !bytes.Equal(html.Bytes(), testbed.Read(t, page)) {
				t.Errorf("the page of %s differs", how)
			}
		}
	}
}
