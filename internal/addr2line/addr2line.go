// Package addr2line answers questions about addresses in the words of GNU addr2line.
package addr2line

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/symbol"
)

const (
	// A batch is as much input as has arrived, up to a size that grows with the debug
	// information, since each batch reads much of that again. No line may be longer.
	leastBatch, mostBatch  = 1 << 20, 2 << 20
	debugBytesPerInputByte = 64
	// chunkSize is how many questions one core takes at a time.
	chunkSize = 512
	// chunksPerRelease is how often the pages of the file that have been read are let go.
	chunksPerRelease = 16
)

// Options are GNU's flags.
type Options struct {
	Addresses, Functions, Inlines, Demangle, Pretty, Basenames bool
	// Section makes addresses count from the start of a section.
	Section string
	// Terminal says that a person, and not a program, reads the answers.
	Terminal bool
	// Path, if set, says where a source file is now.
	Path func(string) string
}

// Translator answers for one image, one batch at a time.
type Translator struct {
	Options
	image               *module.Image
	table               *symbol.Table
	section             *module.Section
	batch               batch
	resolvers, printers sync.Pool
}

// New returns the translator for an image.
func New(image *module.Image, options Options) (*Translator, error) {
	t := &Translator{Options: options, image: image, table: image.Symbols()}
	if options.Section == "" {
		return t, nil
	}
	if t.section = image.SectionNamed(options.Section); t.section == nil {
		return nil, fmt.Errorf("%s: cannot find section %s", image.Path, options.Section)
	}
	return t, nil
}

// Answer writes the answers to some questions.
func (t *Translator) Answer(w io.Writer, texts []string) error {
	questions := make([]question, len(texts))
	for i, text := range texts {
		questions[i] = t.parse([]byte(text))
	}
	return t.answerAll(w, questions)
}

// Serve answers a question on each line. It answers all that has arrived before it
// waits for more, so a file is one batch and a program that waits gets its reply.
func (t *Translator) Serve(w io.Writer, r io.Reader) error {
	batch := leastBatch
	if t.table.DWARF != nil {
		batch = int(min(max(t.table.DWARF.Size()/debugBytesPerInputByte, leastBatch), mostBatch))
	}
	input := bufio.NewReaderSize(r, batch)
	var questions []question
	for {
		line, err := input.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("a line of the input is longer than %d bytes; give one address on each line", batch)
		}
		waiting, _ := input.Peek(input.Buffered())
		waiting = waiting[:bytes.LastIndexByte(waiting, '\n')+1]
		questions = slices.Grow(questions[:0], 1+bytes.Count(waiting, []byte("\n")))
		if len(line) > 0 {
			questions = append(questions, t.parse(line))
		}
		for line := range bytes.Lines(waiting) {
			questions = append(questions, t.parse(line))
		}
		if _, err := input.Discard(len(waiting)); err != nil {
			return err
		}
		if err := t.answerAll(w, questions); err != nil {
			return err
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// answerAll spreads the questions over the cores, and writes the answers in order.
func (t *Translator) answerAll(w io.Writer, questions []question) error {
	t.resolveAll(questions)
	size, chunks := chunking(len(questions))
	turns := make([]chan struct{}, chunks)
	for i := range turns {
		turns[i] = make(chan struct{})
	}
	var failure error
	parallel.For(chunks, func(i int) {
		defer close(turns[i])
		p, _ := t.printers.Get().(*printer)
		if p == nil {
			p = &printer{Translator: t}
		}
		defer t.printers.Put(p)
		p.print(questions, i*size, min((i+1)*size, len(questions)))
		if i > 0 {
			<-turns[i-1]
		}
		if failure == nil {
			_, failure = w.Write(p.text)
		}
	})
	return failure
}

// chunking cuts some questions into pieces that are worth a core's while, and few enough to share evenly.
func chunking(questions int) (size, chunks int) {
	size = min(chunkSize, questions/8+1)
	return size, (questions + size - 1) / size
}
