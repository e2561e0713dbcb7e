package dump

import (
	"bufio"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/terminal"
)

// maxWindow is that of `zstd --long=31`, the largest that the tool writes.
const maxWindow = 2 << 30

// openZstd makes sure of the memory for the first frame's window, which the decoder allocates with no way to fail.
func openZstd(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	start, _ := buffered.Peek(zstd.HeaderMaxSize)
	var header zstd.Header
	if err := header.Decode(start); err != nil {
		return nil, err
	}
	window := header.WindowSize
	if header.SingleSegment {
		window = header.FrameContentSize
	}
	if window > maxWindow {
		return nil, fmt.Errorf("its zstd window is past the limit of %s", terminal.Size(maxWindow))
	}
	_, free, err := mapped.Scratch(int(min(window, math.MaxInt)))
	if err != nil {
		return nil, fmt.Errorf("its zstd window needs %s of memory: %w", terminal.Size(window), err)
	}
	free()
	return zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(max(window, zstd.MaxWindowSize)))
}
