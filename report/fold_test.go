package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const libc, libz = "/lib/libc.so.6", "/lib/libz.so.1"

func own(function string) Frame {
	return Frame{Function: function, Module: "/app", File: "/app.c", Line: 7}
}

func in(module, function string) Frame {
	return Frame{Function: function, Module: module, Offset: new(Address(0x10)), Library: true}
}

func with(frame Frame, change func(*Frame)) Frame {
	change(&frame)
	return frame
}

func atFault(f *Frame) { f.AtFault = true }

func crashText(signal string, options TextOptions, frames ...Frame) string {
	const note = "No debug info was found for libc.so.6, libz.so.1."
	r := Report{
		Program: "/app", Crash: &Crash{Signal: signal, Summary: "why"}, Warnings: []string{note},
		Threads: []Thread{{End: EndComplete, Frames: frames, Registers: Registers{"pc": 1}}},
		Modules: []Module{{Path: "/app", Main: true}, {Path: libc, Warning: note}, {Path: libz, Warning: note}},
	}
	var text strings.Builder
	_ = r.WriteText(&text, options)
	return text.String()
}

func TestFolding(t *testing.T) {
	for name, c := range map[string]struct {
		signal       string
		frames       []Frame
		want, unwant string
	}{
		"an abort": {
			"SIGABRT", []Frame{with(in(libc, "raise"), atFault), in(libc, "abort"), in(libz, ""), in(libz, "inflate"), own("load"), in(libc, "__libc_start_main")},
			`^app crashed in load \(app.c:7\): why\n\n#0-3 +abort < inflate\n#4 +load .*\n#5 +start-up code\n`, `pc |note|module`,
		},
		"a fault in a library": {
			"SIGSEGV", []Frame{with(in(libz, "crc32"), atFault), in(libz, "deflate"), in(libz, "compress"), own("save"), in(libc, "start_thread")},
			`(?s)#0 +crc32 +libz.so.1\+0x10\n#1-2 +compress\n.*#4 +start_thread\n.*pc .*found for libz.so.1\.`, `libc`,
		},
		"a handler on top": {
			"SIGSEGV", []Frame{own("handler"), with(in(libc, ""), func(f *Frame) { f.Trampoline = true }), with(in(libc, "strlen"), atFault), own("greet")},
			`(?s)crashed in greet .*#1 +<signal handler called>\n#2 +strlen +libc`, `unfolds`,
		},
		"libraries that call each other": {
			"SIGABRT", []Frame{
				in(libc, "syscall"), in("/app", "std::sync::Condvar::wait"), in("/app", "tokio::park"), in("/app", "core::ops::FnOnce::call_once"),
				in("/app", "tokio::block_on"), own("app::task"), in("/app", "tokio::poll"), in("/app", "std::thread::spawn"), in(libc, "start_thread"),
			},
			`#0-4 +std::sync::Condvar::wait < tokio::block_on\n#5 .*\n#6-8 +tokio < std::thread\n`, `\n\n\n`,
		},
		"a gap": {
			"SIGABRT", []Frame{in(libc, "raise"), in(libc, "abort"), with(in(libc, "qsort"), func(f *Frame) { f.LostBytes = 64 }), own("main")},
			`^app crashed: why\n\n#0-1 +abort\n +\.\.\. 64 bytes.*\n#2 +qsort +libc`, `crashed in`,
		},
		"no frame of the program's": {
			"SIGABRT", []Frame{in(libc, "raise"), in(libc, "abort"), in(libc, "start_thread")}, `#0 +raise .*\n#1 +abort .*\n#2 +start_thread `, `unfolds`,
		},
		"a recursion through a library": {
			"SIGSEGV", []Frame{own("leaf"), in(libc, "a"), with(in(libc, "b"), func(f *Frame) { f.Cycle = &Cycle{3, 40} }), in(libc, "qsort"), own("compare"), own("main")},
			`#1 +a\n#2-3 +qsort\n#4 +compare .*\n.*frames #2 to #4 repeat 40 times\n#122 +main`, `note`,
		},
	} {
		text := crashText(c.signal, TextOptions{}, c.frames...)
		if !regexp.MustCompile(c.want).MatchString(text) || regexp.MustCompile(c.unwant).MatchString(text) {
			t.Errorf("%s: want %s and no %s in\n%s", name, c.want, c.unwant, text)
		}
	}
}

func TestALibrarysThreadIsFoldedOnlyWhileItIsIdle(t *testing.T) {
	for _, wait := range []*Wait{nil, {Kind: WaitFutex}} {
		r := Report{Program: "/app", Threads: []Thread{
			{ID: 1, End: EndComplete, Frames: []Frame{own("main")}},
			{ID: 2, End: EndComplete, WaitsFor: wait, Frames: []Frame{in(libc, "syscall"), in(libz, "take"), in(libz, "work"), in(libc, "start_thread")}},
		}}
		var text strings.Builder
		_ = r.WriteText(&text, TextOptions{})
		if strings.Contains(text.String(), "#0-3 ") != (wait != nil) {
			t.Errorf("with the wait %v the report is\n%s", wait, &text)
		}
	}
}

func TestEveryFrameKeepsItsNumberAndLinesFit(t *testing.T) {
	word, numbers := rapid.StringMatching(`[a-z]{1,16}`), regexp.MustCompile(`(?m)^#(\d+)(?:-(\d+))?`)
	words := func(t *rapid.T, between string) string {
		return strings.Join(rapid.SliceOfN(word, 1, 9).Draw(t, "words"), between)
	}
	rapid.Check(t, func(t *rapid.T) {
		frames := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Frame {
			frame := own(words(t, "::"))
			frame.File, frame.Library, frame.Inlined = words(t, "/"), rapid.Bool().Draw(t, "library"), rapid.Bool().Draw(t, "inlined")
			for i := range rapid.IntRange(0, 8).Draw(t, "arguments") {
				frame.Args = append(frame.Args, Value{Name: fmt.Sprint("a", i), Value: word.Draw(t, "value")})
			}
			if !frame.Library {
				frame.Source = []SourceLine{{Number: 7, Text: words(t, "    ")}}
			}
			return frame
		}), 1, 12).Draw(t, "frames")
		width := rapid.IntRange(60, 160).Draw(t, "width")
		text, next := crashText("SIGSEGV", TextOptions{Width: width}, frames...), 0
		for _, match := range numbers.FindAllStringSubmatch(text, -1) {
			if match[1] != strconv.Itoa(next) {
				t.Fatalf("frame #%d is missing from\n%s", next, text)
			}
			last, _ := strconv.Atoi(match[2])
			next = max(next, last) + 1
		}
		if next != len(frames) || regexp.MustCompile(fmt.Sprintf(".{%d}", width+1)).MatchString(text) {
			t.Fatalf("want %d frames in %d columns, got\n%s", len(frames), width, text)
		}
	})
}

func TestWhatThePageNeedsLeavesTheTextAlone(t *testing.T) {
	text := func(asked int, showLocals, forPage bool) string {
		frames := []Frame{own("compare"), in(libc, "merge"), in(libc, "sort"), in(libc, "qsort"), own("main")}
		for i := range frames {
			if forPage || showLocals && i == asked {
				frames[i].Locals = []Value{{Name: "in_" + frames[i].Function, Value: "1"}}
			}
		}
		r := Report{Threads: []Thread{{ID: 7, End: EndComplete, Frames: frames}}, Focus: &Focus{Thread: 7, Frame: &asked}, ShowLocals: showLocals}
		var out strings.Builder
		_ = r.WriteText(&out, TextOptions{})
		return out.String()
	}
	for asked := range 5 {
		for _, showLocals := range []bool{false, true} {
			if got, want := text(asked, showLocals, true), text(asked, showLocals, false); got != want {
				t.Errorf("with frame %d chosen, got\n%s\nwant\n%s", asked, got, want)
			}
		}
	}
	if got := text(1, true, true); !regexp.MustCompile(`#1 +merge .*\n +in_merge = 1\n#2-3 +qsort\n`).MatchString(got) {
		t.Errorf("want only the chosen frame unfolded:\n%s", got)
	}
}
