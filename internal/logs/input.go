package logs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText means that the log is some other kind of file.
var ErrNotText = errors.New("is not a text log: unpack a compressed one first, name a program with -e FILE, or read a dump with `backtrail core`")

// isBinary recognises what users mistake for a log: ELF, minidump, PE, gzip, zstd, xz and zip files.
func isBinary(start []byte) bool {
	magics := []string{"\x7fELF", "MDMP\x93\xa7", "PMDM", "MZ\x90\x00", "MZx\x00", "\x1f\x8b\x08", "\x28\xb5\x2f\xfd", "\xfd7zXZ", "PK\x03\x04"}
	return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) })
}

// chunk is the result of one read.
type chunk struct {
	data []byte
	err  error
}

// readChunks reads ahead by one chunk, so that the decoder can tell when the input is silent.
func readChunks(log io.Reader, stop <-chan struct{}) <-chan chunk {
	chunks := make(chan chunk)
	go func() {
		text := asUTF8(log)
		buffers := [2][]byte{make([]byte, chunkSize), make([]byte, chunkSize)}
		for i, err := 0, error(nil); err == nil; i ^= 1 {
			var n int
			n, err = text.Read(buffers[i])
			select {
			case chunks <- chunk{buffers[i][:n], err}:
			case <-stop:
				return
			}
		}
	}()
	return chunks
}

// asUTF8 spares a log that cannot be UTF-16 the cost of a transformer.
func asUTF8(log io.Reader) io.Reader {
	buffered := bufio.NewReader(log)
	if first, err := buffered.Peek(1); err != nil {
		return failingReader{err}
	} else if first[0] < 0xfe {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
