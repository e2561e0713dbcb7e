package words

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

func TestContext(t *testing.T) {
	program, link := testbed.GCC.Build(t, "testdata/pointers.c", "-w", "-pthread"), filepath.Join(t.TempDir(), "a-server-with-a-long-name")
	if err := os.Symlink(program, link); err != nil {
		t.Fatal(err)
	}
	start, kernel := time.Now().Add(-2*time.Second), "Linux "+strings.TrimSpace(testbed.Output(t, "uname", "-r"))
	live, _ := run(t, nil, link, "wild", "hunter2")
	if live.Context.Name != filepath.Base(link) || live.Context.System != kernel || live.Context.Time.Before(start) || live.Context.Time.After(time.Now()) || live.Context.CommandLine != "" {
		t.Errorf("under run: %+v", live.Context)
	}
	core := testbed.GCC.Core(t, link, "wild", "hunter2")
	dumped := reports.OfCore(t, testbed.GCC, core)
	if dumped.Context.Name != live.Context.Name || dumped.Context.System == "" || !strings.HasPrefix(kernel, dumped.Context.System) || !dumped.Context.Time.IsZero() || dumped.Context.FileDate.Before(start) {
		t.Errorf("in a core: %+v", dumped.Context)
	}
	if text := testbed.Backtrail(t, "core", core).Output(t); !strings.HasPrefix(text, live.Context.Name+" crashed") || strings.Contains(text, "hunter2") {
		t.Errorf("the text has another name, or the command line:\n%s", text)
	}
	if text := testbed.Backtrail(t, "core", core, testbed.GCC.Core(t, link, "wild")).Output(t); !strings.Contains(text, live.Context.Name+": bad-access") {
		t.Errorf("the signature has another name:\n%s", text)
	}
	if text := testbed.Backtrail(t, "core", "--locals", core).Output(t); !strings.Contains(text, "command: /") {
		t.Errorf("--locals does not show the command line:\n%s", text)
	}
}
