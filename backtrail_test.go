package backtrail_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail"
)

func open(t *testing.T) *backtrail.Reader {
	t.Helper()
	reader, err := backtrail.Open(t.Context(), backtrail.Options{Locals: true, Anatomy: true})
	if err != nil {
		t.Fatal(err)
	}
	return reader
}

func TestConcurrentUseAndResultsOutliveTheReader(t *testing.T) {
	reader := open(t)
	reports := make([]*backtrail.Report, 8)
	var running sync.WaitGroup
	for i := range reports {
		running.Go(func() {
			var err error
			if reports[i], err = reader.Dump(t.Context(), "server.dmp"); err != nil {
				t.Error(err)
			}
		})
		running.Go(func() {
			if chains, err := reader.Symbolize(t.Context(), "server", faultingAddress, 0); err != nil || chains[0][0].Line != 23 || len(chains[1]) != 0 {
				t.Errorf("got %v, %v", chains, err)
			}
		})
		running.Go(func() {
			if summary, err := reader.Dumps(t.Context(), "."); err != nil || summary.Dumps != 1 {
				t.Errorf("got %v, %v", summary, err)
			}
		})
	}
	running.Wait()
	if err := reader.Close(); err != nil || t.Failed() {
		t.Fatal(err)
	}
	texts := make([]strings.Builder, len(reports))
	for i, report := range reports {
		if err := report.WriteText(&texts[i], backtrail.TextOptions{}); err != nil || texts[i].String() != texts[0].String() {
			t.Errorf("report %d differs (%v):\n%s", i, err, &texts[i])
		}
	}
	if !strings.Contains(texts[0].String(), "entry->hits = hits") {
		t.Errorf("the report has no source:\n%s", &texts[0])
	}
}

func TestEndedContextStopsEachCall(t *testing.T) {
	reader := open(t)
	defer reader.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	errs := map[string]error{"Decode": reader.Decode(ctx, io.Discard, strings.NewReader("text\n")), "Calls": nil}
	_, errs["Dump"] = reader.Dump(ctx, "server.dmp")
	_, errs["Dumps"] = reader.Dumps(ctx, ".")
	_, errs["Process"] = reader.Process(ctx, 1<<30)
	_, errs["Run"] = reader.Run(ctx, backtrail.Command{Args: []string{"true"}})
	_, errs["Symbolize"] = reader.Symbolize(ctx, "server", 1)
	for _, err := range reader.Calls(ctx, "addmul.trace") {
		errs["Calls"] = err
	}
	for call, err := range errs {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v", call, err)
		}
	}
}
