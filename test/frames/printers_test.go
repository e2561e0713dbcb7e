package frames

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

// gdbValue is what gdb's printers make of a value. It is empty where they make nothing.
type gdbValue struct {
	Container bool
	// Our text must end with Text or Number, and its heading must hold Says and Case.
	Text, Number, Says, Case string
	Length                   *int
	Items, Keys              []gdbValue
	Fields                   map[string]gdbValue
	// Holds is within the value, and Target is what it points at.
	Holds, Target *gdbValue
}

// agreement counts what both tools show.
type agreement struct {
	*testing.T
	containers, values int
	// withheld counts the containers that gdb shows, and we call invalid or not yet constructed.
	withheld int
}

var (
	statedLength = regexp.MustCompile(`of length (\d+) = $`)
	repeated     = regexp.MustCompile(` <repeats (\d+) times>$`)
	lastNumber   = regexp.MustCompile(`(?:^| )(-?\d+)(?: '.+')?$`)
	noValue      = regexp.MustCompile(`(^|[>:g] )(<[a-z :]+>|\{\.\.\.\}|\.\.\.)$`)
)

func (a *agreement) compare(path string, theirs gdbValue, ours report.Value) {
	text := repeated.ReplaceAllString(ours.Value, "")
	heading, _, _ := strings.Cut(text, "{")
	check := func(equal bool, want any) {
		if a.values++; !equal {
			a.Errorf("%s is %.300s, but gdb has %v", path, text, want)
		}
	}
	if noValue.MatchString(text) || strings.HasPrefix(text, "<synthetic pointer>") {
		if theirs.Container && strings.HasSuffix(text, "constructed>") {
			a.withheld++
			a.Log(path, "is withheld")
		}
		return
	}
	if theirs.Container {
		a.containers++
	}
	for _, word := range []string{theirs.Says, theirs.Case} {
		if word != "" {
			check(strings.Contains(heading, word), word)
		}
	}
	switch {
	case theirs.Text != "":
		check(strings.HasSuffix(text, theirs.Text), theirs.Text)
	case theirs.Number != "":
		number := lastNumber.FindStringSubmatch(text)
		check(number != nil && number[1] == theirs.Number, theirs.Number)
	case theirs.Holds != nil:
		a.compare(path, *theirs.Holds, ours)
	case theirs.Target != nil:
		if _, target, followed := strings.Cut(text, " -> "); followed && !strings.HasPrefix(text[len(theirs.Says):], ` "`) {
			a.compare("*"+path, *theirs.Target, report.Value{Value: target, Children: ours.Children})
		}
	case theirs.Fields != nil:
		for _, child := range ours.Children {
			a.compare(path+"."+child.Name, theirs.Fields[child.Name], child)
		}
	default:
		items := unfolded(ours.Children)
		if stated := statedLength.FindStringSubmatch(heading); theirs.Length != nil && stated != nil {
			check(stated[1] == strconv.Itoa(*theirs.Length), *theirs.Length)
		}
		if theirs.Length != nil && !strings.Contains(text, "...") {
			check(len(items) == *theirs.Length, *theirs.Length)
		}
		for i, item := range items[:min(len(items), len(theirs.Items))] {
			if a.compare(path+item.Name, theirs.Items[i], item); theirs.Keys != nil && theirs.Keys[i].Length == nil {
				a.compare(path+item.Name+"'s key", theirs.Keys[i], report.Value{Value: item.Name[1 : len(item.Name)-1]})
			}
		}
	}
}

func unfolded(children []report.Value) (items []report.Value) {
	for _, child := range children {
		count := 1
		if run := repeated.FindStringSubmatch(child.Value); run != nil {
			count, _ = strconv.Atoi(run[1])
		}
		items = append(items, slices.Repeat([]report.Value{child}, count)...)
	}
	return items
}

// add compares every variable of some cores. load is the script that gives gdb its printers.
func (a *agreement) add(load, program string, cores ...string) {
	testbed.Need(a.T, "gdb")
	args := []string{"gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off", program, "-ex", "python " + load}
	for _, core := range cores {
		args = append(args, "-ex", "core-file "+core, "-ex", "source testdata/containers.py")
	}
	result := testbed.Command{Args: args}.Run(a.T)
	printed := regexp.MustCompile(`(?m)^containers (.*)$`).FindAllStringSubmatch(result.Stdout, -1)
	if len(printed) != len(cores) {
		a.Fatalf("gdb read %d of %d cores:\n%s", len(printed), len(cores), result.Stderr)
	}
	for i, core := range cores {
		var theirs []struct {
			frameKey
			Variables map[string]gdbValue
		}
		if err := json.Unmarshal([]byte(printed[i][1]), &theirs); err != nil {
			a.Fatal(err)
		}
		ours := framesByKey(reports.OfCore(a.T, testbed.GCC, core, "--locals"))
		for _, their := range theirs {
			frame := ours[their.frameKey]
			if frame == nil {
				continue
			}
			for _, v := range slices.Concat(frame.Locals, frame.Args) {
				a.compare(fmt.Sprintf("%s:%d: %s", filepath.Base(frame.File), frame.Line, v.Name), their.Variables[v.Name], v)
				delete(their.Variables, v.Name) // any other of that name is hidden
			}
		}
	}
}

func (a *agreement) check(atLeast int) {
	a.Logf("compared %d values, with %d containers; %d more are withheld", a.values, a.containers, a.withheld)
	if a.containers < atLeast {
		a.Errorf("want at least %d containers", atLeast)
	}
}

const libstdcxxPrinters = `import sys; sys.path.insert(0, "/usr/share/gcc/python"); from libstdcxx.v6 import printers; printers.register_libstdcxx_printers(None)`

// rustPrinters loads what rust-gdb does.
func rustPrinters(t *testing.T) string {
	t.Helper()
	folder := filepath.Join(strings.TrimSpace(testbed.Output(t, "rustc", "--print", "sysroot")), "lib/rustlib/etc")
	testbed.Need(t, filepath.Join(folder, "gdb_lookup.py"))
	return fmt.Sprintf(`import sys; sys.path.insert(0, %q); import gdb_lookup; gdb_lookup.register_printers(gdb.current_progspace())`, folder)
}

func TestCXXContainersAgreeWithGDB(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "/usr/include/nlohmann/json.hpp")
	a := agreement{T: t}
	for _, source := range []string{"testdata/parser.cpp", "testdata/containers.cpp"} {
		program := testbed.GCC.Build(t, source, "-g", "-std=c++20")
		a.add(libstdcxxPrinters, program, testbed.GCC.Core(t, program))
	}
	a.check(60)
}

func TestRustContainersAgreeWithGDB(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "rustc")
	program := filepath.Join(t.TempDir(), "containers")
	testbed.Output(t, "rustc", "-g", "-o", program, "testdata/containers.rs")
	a := agreement{T: t}
	a.add(rustPrinters(t), program, testbed.GCC.Core(t, program))
	a.check(8)
}
