package report

import (
	"fmt"
	"strings"
	"testing"
)

func TestPageIsSmallThoughEachThreadHasItsOwnTemplates(t *testing.T) {
	var r Report
	for id := range 61 {
		thread := Thread{ID: id + 1, End: EndComplete}
		for i := range 40 {
			function := fmt.Sprintf("void ns::step%d<%s>(int)", i, strings.Repeat(fmt.Sprintf("std::pair<Tag<%d>, int>, ", id), 70)+"int")
			thread.Frames = append(thread.Frames, Frame{
				PC: new(Address(id<<16 + i)), Module: "/bin/server", Function: function, File: "server.cpp", Line: i + 1, Library: i != 20,
				Inside: Inside{Locals: []Value{{Name: "kept", Value: fmt.Sprintf("frame %d of thread %d%2000s", i, id, "")}}},
			})
		}
		r.Threads = append(r.Threads, thread)
	}
	var page strings.Builder
	if err := r.WriteHTML(&page); err != nil || page.Len() > 2_000_000 {
		t.Fatalf("the page has %d bytes: %v", page.Len(), err)
	}
	for id := range 61 {
		if !strings.Contains(page.String(), fmt.Sprintf("frame 20 of thread %d ", id)) {
			t.Errorf("library frames took the room of thread %d's own", id)
		}
	}
}
