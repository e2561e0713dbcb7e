package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/backtrail/backtrail/internal/format/apport"
	"github.com/backtrail/backtrail/internal/format/unxz"
	"github.com/backtrail/backtrail/internal/terminal"
)

const (
	magicSize = 16
	// maxWrappings is that of a compressed apport report, whose core is compressed too.
	maxWrappings = 3
	// maxTrailing bounds what is read past the end of a dump, on the way to its checksum.
	maxTrailing = 256 << 20
)

// wrapping is a way that a crash handler, or a user, packs a dump.
type wrapping struct {
	is func(head []byte) bool
	// open returns the contents, and when they were written if it says so.
	open func(io.Reader) (io.Reader, time.Time, error)
}

var wrappings = []wrapping{
	{startsWith("\x28\xb5\x2f\xfd"), undated(openZstd)},
	{startsWith("\x04\x22\x4d\x18"), undated(func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil })},
	{startsWith("\xfd7zXZ\x00"), undated(unxz.NewReader)},
	{startsWith("\x1f\x8b"), openGzip},
	{apport.Is, func(r io.Reader) (io.Reader, time.Time, error) {
		report, err := apport.Read(r)
		return report.Core, report.Date, err
	}},
}

func startsWith(magic string) func([]byte) bool {
	return func(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }
}

func undated(open func(io.Reader) (io.Reader, error)) func(io.Reader) (io.Reader, time.Time, error) {
	return func(r io.Reader) (io.Reader, time.Time, error) {
		contents, err := open(r)
		if err != nil {
			err = fmt.Errorf("it cannot be decompressed: %w", err)
		}
		return contents, time.Time{}, err
	}
}

func openGzip(r io.Reader) (io.Reader, time.Time, error) {
	contents, err := gzip.NewReader(r)
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("it cannot be decompressed: %w", err)
	}
	return contents, contents.ModTime, nil
}

func wrappingOf(head []byte) *wrapping {
	for i, w := range wrappings {
		if w.is(head) {
			return &wrappings[i]
		}
	}
	return nil
}

// stream is a dump with its wrappings taken off.
type stream struct {
	// layers has the input first, and the dump itself last.
	layers []*layer
	// dates are those that the wrappings give, to the second.
	dates []time.Time
}

// layer keeps the first error of its reader, and gives it out as the end of the data.
type layer struct {
	reader io.Reader
	size   uint64
	err    error
}

func (l *layer) Read(p []byte) (n int, err error) {
	if l.err != nil {
		return 0, io.EOF
	}
	n, l.err = l.reader.Read(p)
	l.size += uint64(n)
	return n, nil
}

// unwrap returns a reader of the dump in an input. Its errors wait for finish.
func (s *stream) unwrap(input io.Reader) (io.Reader, error) {
	for {
		outer := &layer{reader: input}
		s.layers = append(s.layers, outer)
		buffered := bufio.NewReaderSize(outer, chunkSize)
		magic, _ := buffered.Peek(magicSize)
		w := wrappingOf(magic)
		if w == nil || len(s.layers) > maxWrappings {
			return buffered, nil
		}
		contents, date, err := w.open(buffered)
		if err != nil {
			return nil, err
		}
		input, s.dates = contents, append(s.dates, date)
	}
}

// damage returns the outermost error that is more than an early end.
func (s *stream) damage() error {
	for _, l := range s.layers {
		// gzip(1) also passes over padding after the last checksum.
		if l.err != nil && !errors.Is(l.err, io.EOF) && !errors.Is(l.err, io.ErrUnexpectedEOF) && !errors.Is(l.err, gzip.ErrHeader) {
			return fmt.Errorf("it is damaged: after %s, %w", terminal.Size(l.size), describeDamage(l.err))
		}
	}
	return nil
}

func describeDamage(err error) error {
	if errors.Is(err, zstd.ErrCRCMismatch) {
		return errors.New("zstd: invalid checksum")
	}
	return err
}

// finish reads each wrapping to its end, where its checksum is. It reports whether one broke off before that.
func (s *stream) finish() (brokeOff bool, err error) {
	for i := len(s.layers) - 1; i > 0; i-- {
		l := s.layers[i]
		if _, err := io.CopyN(io.Discard, l, maxTrailing); err == nil {
			return false, fmt.Errorf("it goes on for more than the limit of %s past the end of its dump", terminal.Size(maxTrailing))
		}
		brokeOff = brokeOff || errors.Is(l.err, io.ErrUnexpectedEOF)
	}
	return brokeOff, s.damage()
}
