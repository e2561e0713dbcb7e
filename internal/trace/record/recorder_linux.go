package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/terminal"
)

// flushInterval is the most that a trace lags behind the program, and so what is lost if we are killed.
const flushInterval = 100 * time.Millisecond

// Recorder records the programs that run with its Environment, from Start to Finish.
type Recorder struct {
	options Options
	program program
	preload preload
	output  *outfile.Draft
	arena   *arena

	stopping atomic.Bool
	running  sync.WaitGroup

	mu        sync.Mutex
	writer    *tracefile.Writer
	names     *names
	processes map[uint32]*process
	streams   map[uint32]*stream
	chunks    []heldChunk
	// sweepAt is how many streams make it worth looking for dead ones.
	sweepAt int
	err     error
}

// Start makes all ready for a program to be run.
func Start(options Options) (_ *Recorder, err error) {
	r := &Recorder{
		options: options, program: inspect(options.Program), names: newNames(options.NewFinder),
		processes: map[uint32]*process{}, streams: map[uint32]*stream{}, sweepAt: fewStreams,
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.close())
		}
	}()
	if r.preload = buildPreload(r.program); r.preload.err != nil && r.program.importsHooks {
		return nil, r.preload.err
	}
	if r.output, err = (outfile.Target{Path: options.Path, Kind: outfile.Trace}).Draft(); err != nil {
		return nil, err
	}
	if r.writer, err = tracefile.NewWriter(r.output, tracefile.Header{Last: options.Last}); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", options.Path, errors.Unwrap(err))
	}
	if r.arena, err = newArena(options.Paused); err != nil {
		return nil, err
	}
	r.running.Go(r.run)
	return r, nil
}

// Environment returns an environment with what makes a program record.
func (r *Recorder) Environment(env []string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(v string) bool { return strings.HasPrefix(v, "BACKTRAIL_RECORDER=") })
	env = append(env, "BACKTRAIL_RECORDER="+strconv.Itoa(r.arena.id))
	if r.preload.path == "" {
		return env
	}
	// AddressSanitizer refuses to start behind a preloaded library, unless told otherwise.
	return addTo(addTo(env, "LD_PRELOAD", r.preload.path), "ASAN_OPTIONS", "verify_asan_link_order=0")
}

// addTo adds to a variable that is a list with colons.
func addTo(env []string, name, item string) []string {
	for i, variable := range env {
		if list, ok := strings.CutPrefix(variable, name+"="); ok {
			env[i] = name + "=" + strings.TrimPrefix(list+":"+item, ":")
			return env
		}
	}
	return append(env, name+"="+item)
}

func (r *Recorder) run() {
	flushed := time.Now()
	for !r.stopping.Load() {
		r.arena.sleep(flushInterval)
		flush := time.Since(flushed) >= flushInterval
		r.mu.Lock()
		if r.drain(flush); flush {
			r.writer.Flush()
			flushed = time.Now()
		}
		r.mu.Unlock()
	}
}

// Wait waits until no process is recording or ctx ends, and returns how many still are.
func (r *Recorder) Wait(ctx context.Context) int {
	for r.arena.users() > 0 {
		select {
		case <-ctx.Done():
			return r.arena.users()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return 0
}

// Finish completes the trace. A process that is still recording runs on without us.
func (r *Recorder) Finish() (Result, error) {
	r.stopping.Store(true)
	r.arena.ring()
	r.running.Wait()
	left := r.arena.users()
	r.drain(true)
	r.finishStreams(func(*stream) bool { return true })
	if !r.output.Published() {
		return Result{Warnings: []string{r.whyNothing()}}, errors.Join(r.err, r.close())
	}
	theirs := r.arena.header()
	r.writer.Header.Flags |= theirs.Flags
	r.writer.Header.Lost += theirs.Lost
	if left > 0 {
		r.writer.Header.Flags |= tracefile.Stopped
	}
	result := Result{Written: true, Warnings: r.names.warnings()}
	if err := r.writer.Close(); err != nil {
		r.output.Cut(r.writer.Length())
		result.Warnings = append(result.Warnings, fmt.Sprintf("%s is incomplete: %v; it lacks %s",
			r.options.Path, errors.Unwrap(err), terminal.Count(r.writer.Header.Lost, "call")))
	} else if why := r.writer.Header.Flags.Why(); why != "" {
		result.Warnings = append(result.Warnings, r.options.Path+" is incomplete: "+why)
	}
	result.Size = r.writer.Length()
	return result, errors.Join(r.err, r.close())
}

func (r *Recorder) whyNothing() string {
	const nothing = "no calls were recorded: "
	name := r.options.Program
	switch {
	case r.program.definesHooks:
		return nothing + name + " was built without -finstrument-functions, or has hooks of its own; `backtrail trace import` reads what those print"
	case r.program.static:
		return nothing + name + " is static; build it with -finstrument-functions and the backtrail.c that `backtrail runtime DIR` writes"
	case r.preload.err != nil:
		return nothing + "programs must be built with -finstrument-functions, and " + r.preload.err.Error()
	case r.program.importsHooks:
		return nothing + name + " was built with -finstrument-functions, but none of those functions ran, or it is set-uid"
	}
	return nothing + "compile " + name + " with -finstrument-functions (and -g, for lines)"
}

func (r *Recorder) close() error {
	err := errors.Join(r.names.close(), r.preload.remove())
	if r.output != nil {
		err = errors.Join(err, r.output.Close())
	}
	if r.arena != nil {
		err = errors.Join(err, r.arena.close())
	}
	return err
}
