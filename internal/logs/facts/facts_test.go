package facts

import (
	"fmt"
	"strings"
	"testing"
)

// describe lists what is known, in a fixed order.
func describe(line Line) string {
	var words []string
	add := func(known bool, format string, value any) {
		if known {
			words = append(words, fmt.Sprintf(format, value))
		}
	}
	for i, f := range line.Frames {
		add(i > 0, "%s", ";")
		add(f.Number != Unnumbered, "#%d", f.Number)
		add(f.Register != 0, "register=%d", f.Register)
		add(f.Address.Known, "@%x", f.Address.Value)
		add(f.Module != "", "module=%s", f.Module)
		add(f.Offset.Known, "+%x", f.Offset.Value)
		add(f.Name != "", "name=%s", f.Name)
		add(f.FromName.Known, "%+x", int64(f.FromName.Value))
		add(f.Size.Known, "/%x", f.Size.Value)
		add(f.ID != nil, "id=%x", f.ID)
		add(f.Unreliable, "%s", "?")
		add(f.HasSource, "%s", "source")
	}
	if line.Fault != nil {
		line.Modules = append(line.Modules, *line.Fault)
	}
	for _, m := range line.Modules {
		words = append(words, fmt.Sprintf("[%s %x+%x %x]", m.Path, m.Start.Value, m.Size, m.ID))
	}
	return strings.Join(words, " ")
}

var lines = map[string]string{
	"#2  0x000055d0c4a011bd parse (app + 0x11bd)":                               "#2 @55d0c4a011bd module=app +11bd name=parse",
	"#2  0x000055d0c4a011bd n/a (/srv/app (deleted) + 0x11bd)":                  "#2 @55d0c4a011bd module=/srv/app +11bd",
	"frame #3: a::B<int, 2>::f(char const*) const + 0x57 (0x7f0057 in /l/b.so)": "#3 @7f0057 module=/l/b.so name=a::B<int, 2>::f(char const*) const +57",
	"[  40.781] (EE) 4: /usr/bin/X (0x55d0c4a00000+0x11bd) [0x55d0c4a011bd]":    "#4 @55d0c4a011bd module=/usr/bin/X +11bd",
	"| 0x55d0c4a011bd [c7 00 01 00]: main-0x123":                                "@55d0c4a011bd name=main -123",
	"C  [libfoo.so+0x11bd]  parse+0x1d":                                         "module=libfoo.so +11bd name=parse +1d",
	"V  [libjvm.so+0x8c00aa]  call(Env*) [clone .constprop.1]+0x3aa":            "module=libjvm.so +8c00aa name=call(Env*) [clone .constprop.1] +3aa",
	"[ 9.1]  ? nf_hook+0x5b/0x1a0 [my_filter 9f3c]":                             "module=my_filter name=nf_hook +5b /1a0 id=9f3c ?",
	"[ 9.1] RIP: 0010:store.cold+0xa/0x1f":                                      "register=1 name=store.cold +a /1f",
	"[<c0101234>] (store) from [<c0105678>] (parse+0x1c/0x40)":                  "name=parse +1c /40",
	"    _Z5parsei+29": "name=_Z5parsei +1d",
	"01 00000012`3456f1a8 00007ff6`12341677     app!parse+0x18":                                            "module=app name=parse +18",
	"LogCore: Error: [Callstack] 0x000055d0c4a011bd app!UnknownFunction []":                                "@55d0c4a011bd module=app",
	"[00:53:03] [debug] #1 0804a1bd in parse () in /My App/bin/app":                                        "#1 @804a1bd module=/My App/bin/app name=parse",
	"==7==    by 0x1091A7: ??? (in /srv/app)":                                                              "@1091a7 module=/srv/app",
	"./libfoo.so(0x7f00000011bd) [0x7f00000011bd]":                                                         "@7f00000011bd module=./libfoo.so",
	"slow unlock 0x7f62c4a44b70, lbt=0x4011bd 0x401200 0x401300":                                           "@7f62c4a44b70 ; @4011bd ; @401200 ; @401300",
	"pc : [<00010438>]    lr : [<00010454>]    psr: 60000010":                                              "register=1 @10438 ; register=3 @10454",
	"ra  = 77b8930c in libc.so[77b84000+8000]":                                                             "register=3 @77b8930c [libc.so 77b84000+8000 ]",
	"\tmain.go:12 +0x31 fp=0xc000016f48 sp=0xc000016f18 pc=0x47e731":                                       "register=1 @47e731 source",
	`{"backtrace":[{"b":"400000","o":"11BD","s":"f"}],"map":[{"b":"400000","path":"a","buildId":"9F3C"}]}`: "@4011bd +11bd name=f [a 400000+0 9f3c]",
	"00400000-00401000 r-xp 00001000 08:01 131   /My App/app (deleted)":                                    "[/My App/app 400000+1000 ]",
	`0x00007ff6a1230000 - 0x00007ff6a1250000 	C:\app\app.exe`:                                              `[C:\app\app.exe 7ff6a1230000+20000 ]`,
	"0x20000f00: 0x080001a4 0x00000000 0x20000f20":                                                         "",
}

func TestRead(t *testing.T) {
	for line, want := range lines {
		if got := describe(Read(line)); got != want || want != "" && !Worth(line) {
			t.Errorf("%s\n got %s\nwant %s (worth reading: %v)", line, got, want, Worth(line))
		}
	}
}

func TestOrdinaryLinesAreNotWorthReading(t *testing.T) {
	for _, line := range []string{
		"2026-12-31T19:12:02+0100 web-1 shop[4182]: freed the object at 0x7f21a4031234",
		"accepted a connection, session=0x7f21a4031234 request=9f3c1a2b",
		"12:00:01 worker [0x7f21a4031234] started",
		`{"time":20260301,"span":"4bf92f3577b34da6","id":"550e8400-e29b-41d4-a716-446655440000"}`,
		"commit 9f3c1a2b4bf92f3577b34da69f3c1a2b4bf92f35 took 1.5e+03 ms",
	} {
		if Worth(line) {
			t.Error(line)
		}
	}
}

func FuzzRead(f *testing.F) {
	for line := range lines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Worth(text)
		for line := range Parts(text) {
			end := 0
			for _, n := range readNumbers(line) {
				if n.Start < end || n.End <= n.Start || n.End > len(line) {
					t.Fatalf("%+v is out of place", n)
				}
				end = n.End
			}
			rest, _, _ := cutFaultMapping(line)
			for _, frame := range Read(line).Frames {
				if !frame.Address.Known && !frame.Offset.Known && !frame.FromName.Known {
					t.Errorf("%+v is nowhere", frame)
				}
				if !strings.Contains(line+rest, frame.Before) || !strings.Contains(line+rest, frame.After) {
					t.Errorf("%+v has text that the line has not", frame)
				}
			}
		}
	})
}
