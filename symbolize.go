package backtrail

import (
	"context"
	"io"

	"github.com/backtrail/backtrail/internal/analyze"
	"github.com/backtrail/backtrail/internal/decode"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/logs"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
)

// Symbolize returns the chain of inlined calls at each address of a binary, a debug
// file or a PDB, innermost first. An address is an ELF virtual address or a PE RVA,
// and is taken as it is: subtract one from a return address. One that is unknown has no frames.
func (r *Reader) Symbolize(ctx context.Context, path string, addresses ...uint64) ([][]Frame, error) {
	defer r.finder.Hold()()
	chains := make([][]Frame, len(addresses))
	err := mapped.Guard(func() error {
		image, err := r.finder.Open(path)
		if err != nil {
			return err
		}
		table := image.Symbols()
		table.Prepare(addresses)
		for i := 0; i < len(addresses) && ctx.Err() == nil; i++ {
			base := Frame{Module: path, Offset: new(Address(addresses[i]))}
			chains[i] = analyze.AppendLoneChain(nil, base, table.LookupUnfolded(addresses[i], symbol.Caller{}))
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	return chains, nil
}

// Decode copies a log to w, with the function, file, line and inlined calls under
// each frame of its stack traces. Options.Warn hears why a frame has no name.
func (r *Reader) Decode(ctx context.Context, w io.Writer, log io.Reader) error {
	return r.decode(ctx, log, decode.NewText(w, false, r.options.SourceMap, r.warn))
}

// Frames returns the frames of the stack traces in a log, each with its LogLine.
func (r *Reader) Frames(ctx context.Context, log io.Reader) ([]Frame, error) {
	collected := frameCollector{warn: r.warn}
	err := r.decode(ctx, log, &collected)
	return collected.frames, err
}

func (r *Reader) decode(ctx context.Context, log io.Reader, output logs.Output) error {
	// A log may outlive a build, so the decoder opens files for itself.
	open := func() (*locate.Finder, error) { return r.options.newFinder(ctx) }
	return mapped.Guard(func() error { return logs.Decode(contextReader{ctx, log}, output, logs.Options{Open: open}) })
}

func (r *Reader) warn(message string) {
	if r.options.Warn != nil {
		r.options.Warn(message)
	}
}

// contextReader ends a stream when its context ends.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

// frameCollector is a logs.Output that keeps only the frames.
type frameCollector struct {
	frames []Frame
	warn   func(string)
}

func (c *frameCollector) Text([]byte)         {}
func (c *frameCollector) Flush() error        { return nil }
func (c *frameCollector) Warn(message string) { c.warn(message) }

func (c *frameCollector) Fault(fault logs.Fault) { c.frames = decode.AppendFault(c.frames, fault) }

func (c *frameCollector) Frames(frames []logs.Frame) {
	for _, frame := range frames {
		c.frames = decode.AppendFrames(c.frames, frame)
	}
}
