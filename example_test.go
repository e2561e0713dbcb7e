package backtrail_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/report"
)

// The examples run in a folder that holds examples/null_write.c built as "server",
// a dump of its crash, and a trace of examples/trace/addmul.c.

func ExampleReader_Dump() {
	ctx := context.Background()
	reader, err := backtrail.Open(ctx, backtrail.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()

	dump, err := reader.Dump(ctx, "server.dmp")
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(dump.Crash.Kind, dump.Crash.Access)
	for _, frame := range dump.Threads[0].Frames[:4] {
		fmt.Println(frame.Function, frame.Line)
	}
	// Output:
	// null-dereference write
	// store 23
	// record 28
	// handle 34
	// main 40
}

func ExampleReader_Run() {
	ctx := context.Background()
	reader, err := backtrail.Open(ctx, backtrail.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()

	exit, err := reader.Run(ctx, backtrail.Command{
		Args: []string{"sh", "-c", "./server > /dev/null 2>&1"},
		Crashed: func(r *report.Report) {
			fmt.Println(r.Crash.Kind == report.KindNullDereference, r.Threads[0].Frames[0].Function)
		},
	})
	fmt.Println(exit.Status, err)
	// Output:
	// true store
	// 139 <nil>
}

func ExampleReader_Process() {
	ctx := context.Background()
	reader, err := backtrail.Open(ctx, backtrail.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()

	child, err := os.StartProcess("/bin/sleep", []string{"sleep", "60"}, &os.ProcAttr{})
	if err != nil {
		log.Print(err)
		return
	}
	process, err := reader.Process(ctx, child.Pid)
	if err = errors.Join(err, child.Kill()); err != nil {
		log.Print(err)
		return
	}
	fmt.Println(len(process.Threads), "thread; crashed:", process.Crash != nil)
	// Output: 1 thread; crashed: false
}

func ExampleReader_Symbolize() {
	ctx := context.Background()
	reader, err := backtrail.Open(ctx, backtrail.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()

	chains, err := reader.Symbolize(ctx, "server", faultingAddress)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(chains[0][0].Function, chains[0][0].Line)
	// Output: store 23
}

func ExampleReader_Frames() {
	ctx := context.Background()
	reader, err := backtrail.Open(ctx, backtrail.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()

	text := fmt.Sprintf("the server died\n./server(+%#x) [%#x]\n", returnAddress, 0x55d0c4a00000+returnAddress)
	frames, err := reader.Frames(ctx, strings.NewReader(text))
	if err != nil {
		log.Print(err)
		return
	}
	for _, frame := range frames {
		fmt.Println(frame.LogLine, frame.Function, frame.Line)
	}
	// Output: 2 record 28
}

func ExampleReader_Calls() {
	ctx := context.Background()
	reader, err := backtrail.Open(ctx, backtrail.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()

	for call, err := range reader.Calls(ctx, "addmul.trace") {
		if err != nil {
			log.Print(err)
			return
		}
		if fmt.Println(call.Depth, call.Callee.Function, call.Ended); call.Depth == 2 {
			break
		}
	}
	// Output:
	// 0 main return
	// 1 addmul return
	// 2 mul return
}
