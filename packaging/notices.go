package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// notices returns the licence of Go, and of each module that is linked into the target's binary.
func (t target) notices() ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"
	listed, err := t.goTool("list", "-deps", "-f", format, "./cmd/backtrail")
	if err != nil {
		return nil, err
	}
	goroot, err := t.goTool("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	parts := strings.Split(listed, "\n")
	slices.Sort(parts)
	text := []byte("backtrail is built with the following software, under these terms.\n")
	for _, part := range append([]string{"Go\t" + goroot}, slices.Compact(parts)...) {
		name, dir, _ := strings.Cut(part, "\t")
		terms, err := termsIn(dir)
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n\n%s\n%s\n%s", name, strings.Repeat("=", len(name)), terms)
	}
	return text, nil
}

func termsIn(dir string) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var terms []byte
	for _, entry := range entries {
		stem, _, _ := strings.Cut(strings.ToUpper(entry.Name()), ".")
		if slices.Contains([]string{"LICENSE", "LICENCE", "UNLICENSE", "COPYING", "NOTICE", "PATENTS"}, stem) {
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			terms = append(append(terms, '\n'), text...)
		}
	}
	if terms == nil {
		return nil, fmt.Errorf("%s has no licence file", dir)
	}
	return terms, nil
}
