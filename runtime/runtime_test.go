package runtime

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	comment = regexp.MustCompile(`(?s)/\*.*?\*/`)
	// These are the ways to depend on a CPU: the compiler's macros or ours, assembly code, and the size of a word.
	namesACPU = regexp.MustCompile(`(?i)\b(__|_M_|BT_|BTT_)(x86|x64|amd64|ix86|i?386|arm|aarch64|thumb|riscv|mips|powerpc|ppc|s390|loongarch)|` +
		`__asm__( __volatile__)?\("[a-z]|__builtin_ia32|BT_WORD [=!]= \d`)
)

func TestOnlyItsOwnFileNamesACPU(t *testing.T) {
	err := fs.WalkDir(sources, "src", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Dir(name) == "src/cpu" && entry.Name() != "contract.h" {
			return err
		}
		text, err := sources.ReadFile(name)
		for line := range bytes.Lines(comment.ReplaceAll(text, nil)) {
			if namesACPU.Match(line) {
				t.Errorf("%s has a line that belongs in src/cpu: %s", name, line)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachCPUIsOneRowWithBothItsParts(t *testing.T) {
	table, _ := sources.ReadFile("src/cpu/cpus.h")
	rows := regexp.MustCompile(`(?m)^#include "(.*)"`).FindAllSubmatch(table, -1)
	if len(rows) == 0 {
		t.Fatal("cpus.h has no rows")
	}
	source := string(Source())
	for _, row := range rows {
		text, err := sources.ReadFile("src/cpu/" + string(row[1]))
		if err != nil || !bytes.Contains(text, []byte(firstPart)) || !bytes.Contains(text, []byte(secondPart)) || !bytes.HasSuffix(text, []byte(endOfParts)) {
			t.Errorf("%s is not divided in two parts: %v", row[1], err)
		}
	}
	if got := strings.Count(source, "BT_PRIVATE int bt_execute(bt_path *path)\n"); got != len(rows) {
		t.Errorf("backtrail.c has %d decoders for %d rows", got, len(rows))
	}
	if trace := string(TraceSource()); strings.Contains(trace, "bt_execute") || !strings.Contains(trace, "#define BT_REGISTERS") {
		t.Error("the hooks should have the first part of each CPU, and not the second")
	}
}
