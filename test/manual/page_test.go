package manual

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// pages returns the paths of the user's manual, by their names.
func pages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(testbed.Root("docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]string{}
	for _, path := range append(paths, testbed.Root("README.md")) {
		byName[strings.TrimSuffix(filepath.Base(path), ".md")] = path
	}
	return byName
}

// command is one that a page tells its reader to type, with the output that it shows.
type command struct {
	line   int
	text   string
	output []string
}

// A prompt may say on which machine, as in board$.
var prompt = regexp.MustCompile(`^\s*[a-z]*\$ `)

// commandsOf returns each line of a page's sh blocks, and each after a prompt in its console blocks.
func commandsOf(t *testing.T, path string) (commands []command) {
	t.Helper()
	language, continues := "", false
	for i, line := range strings.Split(string(testbed.Read(t, path)), "\n") {
		last := len(commands) - 1
		switch fence, isFence := strings.CutPrefix(line, "```"); {
		case isFence:
			language = fence
		case continues:
			commands[last].text += "\n" + line
		case language == "sh" && line != "", language == "console" && prompt.MatchString(line):
			commands = append(commands, command{line: i + 1, text: prompt.ReplaceAllString(line, "")})
		case language == "console" && last >= 0:
			commands[last].output = append(commands[last].output, line)
		case prompt.MatchString(line):
			t.Errorf("%s:%d: a command outside a console block is never run", path, i+1)
		}
		continues = (language == "sh" || language == "console") && strings.HasSuffix(line, `\`)
	}
	return commands
}

// varying lists the parts of a line of output that differ from run to run, with what each may be instead.
// A line number stays as it is.
var varying = []struct{ shown, any string }{
	{`\.\.\.`, `.*`},
	{`\.[a-z]+:\d+|\d+ \|`, ""},
	{`unknown +0x.*`, `unknown .*`},
	{`0x[0-9a-f]+|\b[0-9a-f]{16,}\b`, `\w+`},
	{`[\d.]+ ?[nuµm]?s\b`, `[\d.]+ ?[nuµm]?s`},
	{`[\d,.]+ (?:bytes|[KMG]iB)`, `[\d,.]+ \w+`},
	{`[\d.]+%|\d{3,}`, `[\d.]+%?`},
	{`\B/\S+/`, `\S*`},
	{`\s+`, `\s+`},
}

// patternOf returns what a line of output in the manual stands for.
func patternOf(line string) *regexp.Regexp {
	var groups []string
	for _, v := range varying {
		groups = append(groups, "("+v.shown+")")
	}
	line = strings.TrimSpace(line)
	pattern, done := `(?m)^\s*`, 0
	for _, match := range regexp.MustCompile(strings.Join(groups, "|")).FindAllStringSubmatchIndex(line, -1) {
		for i, v := range varying {
			if match[2*i+2] >= 0 && v.any != "" {
				pattern, done = pattern+regexp.QuoteMeta(line[done:match[0]])+v.any, match[1]
			}
		}
	}
	return regexp.MustCompile(pattern + regexp.QuoteMeta(line[done:]) + `\s*$`)
}

func TestPatterns(t *testing.T) {
	const shown = "#1  add (p=0x55d0, n=2)  /src/examples/add.c:24  1.5 ms ..."
	for line, want := range map[string]bool{
		"#1 add (p=0x7f00, n=2) /tmp/x/add.c:24 980 us inlined": true,
		"#1 add (p=0x7f00, n=3) /tmp/x/add.c:24 980 us inlined": false,
		"#1 add (p=0x7f00, n=2) /tmp/x/add.c:25 980 us inlined": false,
		"#1 sub (p=0x7f00, n=2) /tmp/x/add.c:24 980 us inlined": false,
	} {
		if got := patternOf(shown).MatchString(line); got != want {
			t.Errorf("%q: %v", line, got)
		}
	}
}
