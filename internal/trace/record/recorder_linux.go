package record

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/outfile"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// flushInterval is the most that a trace lags behind the program, and so what is lost if we are killed.
const flushInterval = 100 * time.Millisecond

// Recorder records the programs that run with its Environment, from Start to Finish.
type Recorder struct {
	options Options
	program program
	// preloads holds the hooks for each CPU that has needed them.
	preloads map[string]preload
	output   *outfile.Draft
	arena    *arena

	selection *selection
	arguments *arguments
	patcher   *patcher
	// exceptions holds the answer to each module that has asked which of its hooks to record.
	exceptions map[*module.Image][]uint64

	stopping atomic.Bool
	running  sync.WaitGroup
	stops    stops

	mu        sync.Mutex
	writer    *tracefile.Writer
	names     *siteNames
	audit     *audit
	processes map[uint32]*process
	streams   map[uint32]*stream
	chunks    []heldChunk
	// sweepAt is how many streams make it worth looking for dead ones.
	sweepAt int
	err     error
}

// Start makes all ready for a program to be run.
func Start(options Options) (_ *Recorder, err error) {
	path, _ := exec.LookPath(options.Program) // Whoever runs it reports that it is missing.
	r := &Recorder{
		options: options, program: inspect(path), names: newSiteNames(options.Finder),
		processes: map[uint32]*process{}, streams: map[uint32]*stream{}, sweepAt: fewStreams,
		preloads: map[string]preload{}, audit: newAudit(), exceptions: map[*module.Image][]uint64{}, arguments: &arguments{},
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.close())
		}
	}()
	if r.selection, err = newSelection(options); err != nil {
		return nil, err
	}
	if r.arguments.pattern, err = names.Compile(options.Args...); err != nil {
		return nil, err
	}
	r.patcher = &patcher{
		finder: options.Finder, selection: r.selection, audit: r.audit, files: map[*module.Image]*patchedFile{},
		arguments: r.arguments, libcalls: options.Libcalls, rootHasHooks: r.program.importsHooks || r.program.definesHooks, recorded: map[string]bool{},
	}
	// Any other program may yet start one that links the runtime.
	if hooks := r.preloadFor(r.program); hooks.err != nil && (r.program.importsHooks || r.program.needsPatching() || options.Hooks != "") {
		return nil, hooks.err
	}
	if r.output, err = (outfile.Target{Path: options.Path, Kind: outfile.Trace, Secret: options.Args != nil}).Draft(); err != nil {
		return nil, err
	}
	if r.writer, err = tracefile.NewWriter(r.output, tracefile.Header{Last: options.Last}); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", options.Path, errors.Unwrap(err))
	}
	if r.arena, err = newArena(options.Paused); err != nil {
		return nil, err
	}
	r.arena.patching = r.patcher.scope()
	if !r.selection.isEmpty() {
		r.arena.selecting = 1
		r.writer.Selection(tracefile.Selection{Only: options.Only, Exclude: options.Exclude})
	}
	r.running.Go(r.run)
	return r, nil
}

func (r *Recorder) run() {
	flushed := time.Now()
	for !r.stopping.Load() {
		r.arena.sleep(flushInterval)
		r.answerRequests()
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
// For a moment after the program has ended, its other descendants count too: they may be about to.
func (r *Recorder) Wait(ctx context.Context) int {
	for r.arena.users() > 0 || r.audit.mayYetRecord() {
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
	r.arena.wake()
	r.running.Wait()
	defer r.patcher.saving.Wait()
	left := r.arena.users()
	r.drain(true)
	r.finishStreams(func(*stream) bool { return true })
	r.patcher.noteAwaited()
	for _, gap := range r.audit.finish(r.arena.id) {
		r.writer.Gap(gap)
	}
	if !r.output.Published() {
		return Result{Warnings: []string{"no calls were recorded: " + r.whyNothing()}}, errors.Join(r.err, r.close())
	}
	theirs := r.arena.header()
	r.writer.Header.Flags |= theirs.Flags
	r.writer.Header.Lost += theirs.Lost
	if left > 0 {
		r.writer.Header.Flags |= tracefile.Stopped
	}
	result := Result{Written: true, Warnings: append(r.names.warnings(), r.whyNoValues()...)}
	if r.selection.only != nil && !r.selection.matched.Load() {
		result.Warnings = append(result.Warnings, r.noMatch())
	}
	for _, file := range r.patcher.planned() {
		counts := file.counts()
		r.writer.Patched(counts)
		result.Patched, result.Partial = append(result.Patched, file.describe()), result.Partial || counts.Inexact+counts.LeftAlone > 0
	}
	if err := r.writer.Close(); err != nil {
		r.output.Cut(r.writer.Length())
		result.Warnings = append(result.Warnings, fmt.Sprintf("%s is incomplete: %v; it lacks %s",
			r.options.Path, errors.Unwrap(err), terminal.Count(r.writer.Header.Lost, "call")))
	} else if why := trace.WhyIncomplete(r.writer.Header.Flags.Why(), r.audit.gaps); why != "" {
		result.Warnings = append(result.Warnings, r.options.Path+" is incomplete: "+why)
	}
	result.Size = r.writer.Length()
	return result, errors.Join(r.err, r.close())
}

func (r *Recorder) close() error {
	var err error
	for _, hooks := range r.preloads {
		err = errors.Join(err, hooks.remove())
	}
	if r.output != nil {
		err = errors.Join(err, r.output.Close())
	}
	if r.arena != nil {
		err = errors.Join(err, r.arena.close())
	}
	return err
}
