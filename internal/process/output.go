package process

import (
	"os"
	"sync"
	"time"
)

// stall is how long a write waits for its stream, so that it comes before what the program prints next.
const stall = 200 * time.Millisecond

// Output writes to a stream that we share with the program, which may have filled it or made it
// non-blocking. What the stream cannot take yet is kept, so nothing is lost and no watcher is held up.
type Output struct {
	file *os.File

	mu     sync.Mutex
	queue  []byte
	queued int
	// drained is closed once the queue is empty, and is nil while nothing is being written.
	drained chan struct{}
	err     error
}

// NewOutput returns an Output to a file. The caller flushes it.
func NewOutput(file *os.File) *Output { return &Output{file: file} }

// Fd returns the file's descriptor.
func (o *Output) Fd() uintptr { return o.file.Fd() }

// Write implements io.Writer. The error may be that of an earlier write.
func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	o.queue, o.queued = append(o.queue, data...), o.queued+len(data)
	drained, stalled := o.drained, o.drained != nil
	if !stalled {
		drained = make(chan struct{})
		o.drained = drained
		go o.drain()
	}
	o.mu.Unlock()
	if !stalled {
		select {
		case <-drained:
		case <-time.After(stall):
		}
	}
	if err := o.failure(); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (o *Output) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 && o.err == nil {
		data := o.queue
		o.queue = nil
		o.mu.Unlock()
		err := writeAll(o.file, data)
		o.mu.Lock()
		o.err, o.queued = err, o.queued-len(data)
	}
	close(o.drained)
	o.queue, o.drained = nil, nil
}

// Flush waits until everything is written. It enlarges a pipe or a socket, so as not to wait for a reader that has stalled.
func (o *Output) Flush() error {
	o.mu.Lock()
	drained, queued := o.drained, o.queued
	o.mu.Unlock()
	if drained != nil {
		enlarge(o.file, queued)
		<-drained
	}
	return o.failure()
}

func (o *Output) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}
