// This program was written for release 0.1, and must not change: every later one has to compile and run it.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/backtrail/backtrail"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ctx, dump := context.Background(), os.Args[1]
	reader := must(backtrail.Open(ctx, backtrail.Options{
		Files: []string{}, Sysroot: "", SymbolDirs: []string{}, Map: "", SourceMap: []backtrail.SourceMove{{Old: "/old", New: "/new"}},
		Locals: true, Anatomy: true, Page: true, CrashedThreadOnly: true, Warn: func(string) {},
		Progress: func(string, int64) (func(int), func()) { return func(int) {}, func() {} },
	}))
	defer reader.Close()

	var report *backtrail.Report = must(reader.Dump(ctx, dump))
	var crash *backtrail.Crash = report.Crash
	var thread backtrail.Thread = report.Threads[0]
	var frame backtrail.Frame = thread.Frames[0]
	var program backtrail.Module = report.Modules[0]
	var pc backtrail.Address = *frame.PC
	kinds := []string{crash.Kind, crash.Access, thread.End, frame.FoundBy, program.Symbols}
	fmt.Println(strings.Join(kinds, " "), frame.Function, frame.Line, crash.Address.String(), pc > program.Base, report.Windows)
	if crash.Overflow != nil {
		fmt.Println(crash.Overflow.Variable, crash.Overflow.Destroyed, crash.Overflow.Losses())
	}
	if frame.Cycle != nil {
		fmt.Println(frame.Cycle.Frames, frame.Cycle.Times)
	}
	fmt.Println(frame.Args[0].Name, frame.Inside.Args[0].Value, frame.Source[0].Number, len(thread.Registers) > 0, len(report.Regions) > 0)
	if frame.Anatomy != nil {
		var role string = frame.Anatomy.Slots[0].Role
		fmt.Println(role != "", frame.CFA > frame.SP, len(frame.Slots) > 0, frame.Instructions[0].Text != "")
	}
	must(0, report.WriteText(io.Discard, backtrail.TextOptions{All: true, Palette: true}))
	must(0, report.WriteHTML(io.Discard))
	must(0, json.Unmarshal(must(json.Marshal(report)), new(backtrail.Report)))

	var summary *backtrail.Summary = must(reader.Dumps(ctx, dump, "missing"))
	var group backtrail.Group = summary.Groups[0]
	fmt.Println(group.Count, group.Example.Crash.Kind, summary.Errors[0].File)
	must(0, summary.WriteText(io.Discard, backtrail.TextOptions{}))

	fmt.Println(must(reader.Symbolize(ctx, report.Program, uint64(*frame.Offset)))[0][0].Function)
	must(0, reader.Decode(ctx, io.Discard, strings.NewReader("text\n")))
	must(reader.Frames(ctx, strings.NewReader("text\n")))
	for call, err := range reader.Calls(ctx, os.Args[2]) {
		var callee backtrail.Place = must[backtrail.Call](call, err).Callee
		var ended string = call.Ended
		fmt.Println(callee.Function, ended)
		break
	}
}
