package logs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/testbed"
)

// recorder is an Output that notes each frame as "line module offset pc".
type recorder struct {
	text   bytes.Buffer
	frames []string
	// arrived, if set, is told of each line's frames.
	arrived chan<- []Frame
}

func (r *recorder) Text(text []byte) { r.text.Write(text) }
func (r *recorder) Fault(Fault)      {}
func (r *recorder) Warn(string)      {}
func (r *recorder) Flush() error     { return nil }

func (r *recorder) Frames(frames []Frame) {
	show := func(n *uint64) string {
		if n == nil {
			return "-"
		}
		return fmt.Sprintf("%x", *n)
	}
	for _, f := range frames {
		r.frames = append(r.frames, fmt.Sprintf("%d %s %s %s", f.Line, f.Module, show(f.Offset), show(f.PC)))
	}
	if r.arrived != nil {
		r.arrived <- append([]Frame(nil), frames...)
	}
}

// emptyMachine has no files, whatever paths a log names.
func emptyMachine(dir string) Options {
	return Options{Open: func() (*locate.Finder, error) {
		return locate.NewFinder(context.Background(), locate.Options{Sysroot: dir})
	}}
}

var lines = map[string][]string{
	`./gone(parse+0x1d) [0x55d0c4a011bd]`:                                   {"1 ./gone - 55d0c4a011bd"},
	`/lib/libstdc++.so.99(+0x11bd)[0x7f00000011bd]`:                         {"1 /lib/libstdc++.so.99 11bd 7f00000011bd"},
	`./gone(A::operator()(int (*)(char)) const+0x1d) [0x4011bd]`:            {"1 ./gone - 4011bd"},
	`./gone(main+0) [0x4011bd] ./gone(+0x10) [0x400010]`:                    {"1 ./gone - 4011bd", "1 ./gone 10 400010"},
	`#1 0x55d0c4a011bc  (/My App (old)/gone+0x11bc) (BuildId: 9f3c)`:        {"1 /My App (old)/gone 11bc 55d0c4a011bc"},
	`#01 pc 000311b8  /data/base.apk!libgone.so (offset 0x4000) (parse+28)`: {"1 libgone.so 311b8 -"},
	`#012 pc 000311b8  /data/libgone.so`:                                    {"1 /data/libgone.so 311b8 -"},
	`#3 0x55d0c4a011bd /My App/gone+0x11bd exact id=9f3c`:                   {"1 /My App/gone 11bd 55d0c4a011bd"},
	`C:\new\test.exe+0x1a2b3`:                                               {`1 C:\new\test.exe 1a2b3 -`},
	`{"at":"C:\\new\\gone.exe\u002B0x1A2B3\ngone.dll+0x10"}`:                {`1 C:\new\gone.exe 1a2b3 -`, "1 gone.dll 10 -"},
	"Faulting module name: gone.dll, version: 1\nFault offset: 0x0001a2b3":  {"2 gone.dll 1a2b3 -"},
	"Fault Module Name:\tgone.dll\nException Offset:\t0001a2b3":             {"2 gone.dll 1a2b3 -"},
	`a[1]: segfault at 0 ip 0000000000000010 sp 00007ffc50e3fac0 error 14`:  {"1  - 10"},
	"./gone(+0x10) [0x400010]\r./gone(+0x20) [0x400020]\r":                  {"1 ./gone 10 400010", "2 ./gone 20 400020"},
	` ? nf_hook+0x5b/0x1a0 [gone]`:                                          {"1 gone.ko - -"},

	// These are not frames.
	`[h264 @ 0x55d0c4a011bd] bad frame`:            nil,
	`[12:00] [0x00007f21a4031234] [info] started`:  nil,
	`freed [0x55d0c4a011bd]`:                       nil,
	`mapped /srv/data.bin [0x7f21a4031234]`:        nil,
	`the buffer @ 0x55d0c4a011bd was freed`:        nil,
	`wrote base+0x10`:                              nil,
	`3: 0x1000 - 0x2000`:                           nil,
	`#1 0x55d0c4a011bc in parse /src/parse.c:33:8`: nil,
}

func TestLines(t *testing.T) {
	for log, want := range lines {
		var got recorder
		if err := Decode(strings.NewReader(log), &got, emptyMachine(t.TempDir())); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got.frames); diff != "" {
			t.Errorf("%s:\n%s", log, diff)
		}
	}
}

func TestModuleNames(t *testing.T) {
	for text, want := range map[string]string{
		"Dec 31 host sh[4]: ./app":                          "./app",
		"12:00:01 /opt/My App/bin/app":                      "App/bin/app|/opt/My App/bin/app",
		"/usr/bin/redis-server 127.0.0.1:6379 [cluster]":    "/usr/bin/redis-server",
		"postgres: ann shop [local] SELECT":                 "postgres",
		"Dec 31 host redis-server[4]: redis-server *:6379":  "redis-server",
		"redis-server unixsocket:/run/redis/redis-one.sock": "redis-server",
	} {
		m := mention{Frame: facts.Frame{Address: facts.Some(1)}}
		m.Lead, m.Module = facts.LastWord(text)
		names := "|" + strings.Join(moduleNames(&m), "|") + "|"
		if !strings.Contains(names, "|"+want+"|") {
			t.Errorf("%q gives %s, want %s among them", text, names, want)
		}
	}
}

// However the input is cut into reads, the text and the frames are the same.
func TestReadsDoNotMatter(t *testing.T) {
	samples := append([]string{"", "plain text", "\r"}, slices.Sorted(maps.Keys(lines))...)
	options := emptyMachine(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		log := strings.Join(rapid.SliceOfN(rapid.SampledFrom(samples), 0, 8).Draw(t, "lines"), "\n")
		var whole, bytewise recorder
		_ = Decode(strings.NewReader(log), &whole, options)
		_ = Decode(iotest.OneByteReader(strings.NewReader(log)), &bytewise, options)
		if whole.text.String() != log || bytewise.text.String() != log || !cmp.Equal(whole.frames, bytewise.frames) {
			t.Fatalf("%q and %q\n%q and %q", whole.text.String(), bytewise.text.String(), whole.frames, bytewise.frames)
		}
	})
}

func TestTraceComesOutWhileTheLogIsOpen(t *testing.T) {
	log, feed := io.Pipe()
	arrived, ended := make(chan []Frame), make(chan error)
	options := emptyMachine(t.TempDir())
	options.Wait = time.Millisecond
	go func() { ended <- Decode(log, &recorder{arrived: arrived}, options) }()
	for line := 1; line <= 3; line++ {
		fmt.Fprintf(feed, "./gone(+0x%d0)[0x4000%d0]\n", line, line)
		if frames := <-arrived; len(frames) != 1 || frames[0].Line != line {
			t.Errorf("line %d gives %v", line, frames)
		}
	}
	if feed.Close(); <-ended != nil {
		t.Error("the decoding failed")
	}
}

func FuzzDecode(f *testing.F) {
	for log := range lines {
		f.Add(log)
	}
	f.Add("1 [0x1010]\n1000-2000 r-xp 00000000 08:01 131 /gone\nBacktrace: 0x400d1a2b:0x3ffb1f20\nELF file SHA256: ab\n#0  ??  gone+0x1\nmodule /gone  base 0x1")
	// A program gives the checks real code to work on.
	files := locate.Options{Sysroot: f.TempDir(), Files: []string{testbed.GCC.Build(f, testbed.Root("examples", "print-trace.c"), "-g")}}
	options := Options{Open: func() (*locate.Finder, error) { return locate.NewFinder(context.Background(), files) }}
	f.Fuzz(func(t *testing.T, log string) {
		var got recorder
		if Decode(strings.NewReader("\n"+log), &got, options) == nil && got.text.String() != "\n"+log {
			t.Errorf("the text became %q", got.text.String())
		}
	})
}
