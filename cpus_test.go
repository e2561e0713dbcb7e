package backtrail_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// namesACPU matches a CPU's package, its number in a file format, or its name as a string.
var namesACPU = regexp.MustCompile(`\b(x86|arm|arm64|mips|riscv)\.[A-Z]|\bEM_[A-Z0-9]|elf\.R_(X86|386|ARM|AARCH|MIPS|RISCV)|IMAGE_FILE_MACHINE_` +
	`|"(amd64|386|x86|x86_64|arm|arm64|aarch64|mips\w*|riscv\w*)"|LR [!=]= cpu\.None`)

func TestFewLinesOutsideTheirFoldersNameACPU(t *testing.T) {
	const most = 20
	var lines []string
	list := testbed.Command{Dir: testbed.Root(), Args: []string{
		"go", "list", "-deps", "-f", `{{if .Module}}{{if .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}
{{end}}{{end}}{{end}}`, "./cmd/backtrail",
	}}
	for path := range strings.FieldsFuncSeq(list.Output(t), func(r rune) bool { return r == '\n' }) {
		if strings.HasPrefix(path, testbed.Root("internal", "cpu")) || strings.HasSuffix(path, "_test.go") {
			continue
		}
		for line := range strings.Lines(string(testbed.Read(t, path))) {
			if code, _, _ := strings.Cut(line, "//"); namesACPU.MatchString(code) {
				lines = append(lines, path+": "+strings.TrimSpace(code))
			}
		}
	}
	if t.Log(strings.Join(lines, "\n")); len(lines) > most {
		t.Errorf("%d lines name a CPU, and at most %d may; ask the Arch for the property instead", len(lines), most)
	}
}
