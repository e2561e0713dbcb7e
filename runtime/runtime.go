// Package runtime holds the C runtime that programs link to report their own
// crashes and record their own calls.
//
// Its source is in src, a file for each job. Users get two files: the header, and
// src/backtrail.c with each part in place of the line that includes it. A third, the fault handler for firmware, stands alone.
package runtime

import (
	"bytes"
	"embed"
	"errors"
	"os"
	"path"
	"path/filepath"

	"github.com/backtrail/backtrail/internal/outfile"
)

// The names of the files.
const (
	HeaderName = "backtrail.h"
	SourceName = "backtrail.c"
	FaultName  = "backtrail_fault.c"
)

//go:embed src
var sources embed.FS

// Header returns backtrail.h.
func Header() []byte { return join(HeaderName) }

// Source returns backtrail.c.
func Source() []byte { return join(SourceName) }

// Write puts the files in a folder, which it creates if need be.
func Write(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	header := outfile.Target{Path: filepath.Join(dir, HeaderName), Kind: outfile.Source}
	source := outfile.Target{Path: filepath.Join(dir, SourceName), Kind: outfile.Source}
	fault := outfile.Target{Path: filepath.Join(dir, FaultName), Kind: outfile.Source}
	// They must be of one version, so a refusal of any leaves all alone.
	if err := errors.Join(header.Check(), source.Check(), fault.Check()); err != nil {
		return err
	}
	return errors.Join(write(header, HeaderName), write(source, SourceName), write(fault, "cpu/cortexm_fault.c"))
}

func write(target outfile.Target, name string) error {
	return target.Write(func(file *os.File) error {
		_, err := file.Write(join(name))
		return err
	})
}

// The lines that divide the file of a CPU, which is included once for each part.
const (
	firstPart  = "#if BT_CPU_PART == 1\n"
	secondPart = "#else /* BT_CPU_PART */\n"
	endOfParts = "#endif /* BT_CPU_PART */\n"
)

// join returns a file of src with its quoted includes expanded, except the header's.
func join(name string) []byte { return appendFile(nil, path.Join("src", name), map[string]bool{}) }

func appendFile(joined []byte, name string, included map[string]bool) []byte {
	text, err := sources.ReadFile(name)
	if err != nil {
		panic(err) // The files are part of this binary.
	}
	// Only the part that the compiler will use is written.
	if first, second, divided := bytes.Cut(text, []byte(secondPart)); divided && included[name] {
		text = bytes.TrimSuffix(second, []byte(endOfParts))
	} else if divided {
		text = bytes.Replace(first, []byte(firstPart), nil, 1)
	}
	included[name] = true
	for line := range bytes.Lines(text) {
		rest, isInclude := bytes.CutPrefix(line, []byte(`#include "`))
		part, _, _ := bytes.Cut(rest, []byte(`"`))
		if isInclude && string(part) != HeaderName {
			joined = appendFile(append(joined, '\n'), path.Join(path.Dir(name), string(part)), included)
		} else {
			joined = append(joined, line...)
		}
	}
	return joined
}
