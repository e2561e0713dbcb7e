package logs

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/snapshot/faultlog"
)

const (
	chunkSize = 128 << 10
	// maxLineLength is the longest line that is looked into. A longer one is passed on as it is.
	maxLineLength = 1 << 20
	// maxWaits bounds the time that a trace is held under a steady trickle of lines, in units of Options.Wait.
	maxWaits = 4
	// dumpWaits is how long a dump may pause, in the same units. A slow serial line takes seconds over one.
	dumpWaits = 7
)

// stream is one log on its way through.
type stream struct {
	resolver *resolver
	output   Output
	clues    clues
	block    block
	// dumps is nil unless the log may be from firmware.
	dumps *dumps
	// line counts the lines so far.
	line int
	// partial is the start of a line whose end has not come, and overlong is set once it is past the limit.
	partial  []byte
	overlong bool
	// waited is how long the held text has waited for input.
	waited time.Duration
	// released counts the bytes that have been held, and given out.
	released int64
	frames   []Frame
}

// Decode passes a log to the output, with the frames of every trace in it. It
// reads UTF-16 that has a byte-order mark as UTF-8.
func Decode(log io.Reader, output Output, options Options) error {
	r, err := newResolver(options, output)
	if err != nil {
		return err
	}
	s := &stream{resolver: r, output: output, clues: allClues(), dumps: newDumps(r.given)}
	stop := make(chan struct{})
	defer close(stop)
	err = s.run(readChunks(log, stop), options.Wait)
	return errors.Join(err, r.close())
}

func (s *stream) run(chunks <-chan chunk, wait time.Duration) error {
	for {
		if err := s.output.Flush(); err != nil {
			return err
		}
		var silence <-chan time.Time
		if wait > 0 && len(s.block.text) > 0 {
			silence = time.After(min(wait, maxWaits*wait-s.waited))
		} else if wait > 0 && s.dumps.isOpen() {
			silence = time.After(dumpWaits*wait - s.dumps.waited)
		}
		start := time.Now()
		select {
		case <-silence:
			if s.dumps.wait(time.Since(start)) >= dumpWaits*wait {
				s.dumps.close()
			}
			s.release()
		case c := <-chunks:
			if s.line == 0 && len(s.partial) == 0 && isBinary(c.data) {
				return ErrNotText
			}
			if silence != nil {
				s.waited += time.Since(start)
				s.dumps.wait(time.Since(start))
			}
			if s.write(c.data); c.err != nil {
				return s.finish(c.err)
			}
		}
	}
}

func (s *stream) finish(end error) error {
	// A log with no line feed at all may end its lines with carriage returns.
	lines := []string{string(s.partial)}
	if s.line == 0 {
		lines = strings.SplitAfter(lines[0], "\r")
	}
	for _, line := range lines {
		if line != "" {
			s.takeLine(line)
		}
	}
	s.dumps.close()
	s.release()
	s.resolver.summarize()
	if errors.Is(end, io.EOF) {
		end = nil
	}
	return errors.Join(end, s.output.Flush())
}

// write takes the next bytes of the log.
func (s *stream) write(data []byte) {
	if len(s.partial) > 0 || s.overlong {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 {
			s.continueLine(data)
			return
		}
		if s.continueLine(data[:end]); s.overlong {
			s.line++
		} else {
			s.takeLine(string(s.partial))
		}
		s.partial, s.overlong, data = s.partial[:0], false, data[end:]
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	s.takeLines(data[:whole])
	s.continueLine(data[whole:])
}

func (s *stream) continueLine(data []byte) {
	if s.partial = append(s.partial, data...); s.overlong || len(s.partial) > maxLineLength {
		s.endBlock()
		s.output.Text(s.partial)
		s.partial, s.overlong = s.partial[:0], true
	}
}

// takeLines passes on in bulk whatever lies between the lines that are worth reading.
func (s *stream) takeLines(lines []byte) {
	text, passed := string(lines), 0
	pass := func(end int) {
		s.output.Text(lines[passed:end])
		if s.block.remember(text[passed:end]); s.dumps != nil {
			s.dumps.pass(text[passed:end])
		}
	}
	s.clues.reset()
	if s.dumps != nil {
		s.dumps.clues.reset()
	}
	for at, clue, label := 0, -1, -1; at < len(text); {
		end := at + strings.IndexByte(text[at:], '\n') + 1
		if clue < at {
			clue = s.clues.next(text, at)
		}
		if s.dumps == nil {
			label = len(text)
		} else if label < at {
			label = s.dumps.nextLabel(text, at)
		}
		if line := text[at:end]; s.block.isOpen() || s.dumps.isOpen() || clue < end || facts.Worth(line) || label < end && s.dumps.opens(line) {
			pass(at)
			s.takeLine(strings.Clone(line))
			passed = end
		} else {
			s.line++
		}
		at = end
	}
	pass(len(text))
}

func (s *stream) takeLine(line string) {
	s.line++
	b := &s.block
	b.line, b.text = s.line, append(b.text, line...)
	if s.dumps != nil {
		s.dumps.read(line, faultlog.Place{Line: s.line, End: s.released + int64(len(b.text))})
	}
	b.read(line)
	if s.dumps.isOpen() && !b.isFull() {
		return
	}
	if !b.isOpen() || b.isOver() {
		s.endBlock()
	}
}

func (s *stream) endBlock() {
	s.release()
	s.block = block{text: s.block.text, recent: s.block.recent}
}

// release gives out the held lines. Their mentions stay, as evidence for any that follow.
func (s *stream) release() {
	b := &s.block
	dumps := s.dumps.take(b)
	if b.sent < len(b.mentions) {
		s.resolver.resolveAll(b.unsentTraces())
	} else if len(dumps) > 0 {
		s.resolver.refresh()
	}
	written := 0
	writeDumps := func(before int) {
		for ; len(dumps) > 0 && dumps[0].Last.End-s.released < int64(before); dumps = dumps[1:] {
			end := int(max(int64(written), dumps[0].Last.End-s.released))
			s.output.Text(b.text[written:end])
			s.output.Fault(s.resolver.explain(dumps[0]))
			written = end
		}
	}
	for unsent := b.mentions[b.sent:]; len(unsent) > 0; {
		end := unsent[0].end
		for s.frames = s.frames[:0]; len(unsent) > 0 && unsent[0].end == end; unsent = unsent[1:] {
			if m := unsent[0]; m.isShown() {
				s.frames = append(s.frames, s.resolver.frame(m))
			}
		}
		if len(s.frames) > 0 {
			writeDumps(end)
			s.output.Text(b.text[written:end])
			s.output.Frames(s.frames)
			written = end
		}
	}
	writeDumps(len(b.text) + 1)
	s.output.Text(b.text[written:])
	s.released += int64(len(b.text))
	b.text, b.sent, s.waited = b.text[:0], len(b.mentions), 0
	s.resolver.tell()
}
