package backtrail_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/testbed"
	cruntime "github.com/backtrail/backtrail/runtime"
)

// The addresses in server of its null write, and of the return from the function that makes it.
var faultingAddress, returnAddress uint64

// makeInputs takes its dump from the C runtime, so that it works wherever the kernel sends cores.
const makeInputs = `set -e
gcc -g -o server "$1/null_write.c"
gcc -shared -fPIC -o runtime.so backtrail.c
! BACKTRAIL_DUMP_DIR=. LD_PRELOAD=./runtime.so ./server
mv ./*.dmp server.dmp
gcc -g -finstrument-functions -o addmul "$1/trace/addmul.c" backtrail.c
BACKTRAIL_TRACE=addmul.trace ./addmul`

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "backtrail-examples")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(os.Chdir(folder), os.Setenv("BACKTRAIL_CACHE", "off"), prepare()); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(folder); err != nil {
		log.Fatal(err)
	}
}

func prepare() error {
	if err := cruntime.Write("."); err != nil {
		return err
	}
	if output, err := exec.Command("sh", "-c", makeInputs, "sh", testbed.Root("examples")).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	reader, err := backtrail.Open(context.Background(), backtrail.Options{})
	if err != nil {
		return err
	}
	defer reader.Close()
	report, err := reader.Dump(context.Background(), "server.dmp")
	if err != nil {
		return err
	}
	frames := report.Threads[0].Frames
	faultingAddress, returnAddress = uint64(*frames[0].Offset), uint64(*frames[1].Offset)
	return nil
}
