package index

import (
	"context"
	"slices"
	"sync"
)

// Requests gathers the debug files that had no index, for a command to have them built once it has answered.
type Requests struct {
	mu    sync.Mutex
	files [][]string
}

type requestsKey struct{}

// Gather returns a context whose requests are kept. Under any other, they are dropped.
func Gather(ctx context.Context) (context.Context, *Requests) {
	requests := &Requests{}
	return context.WithValue(ctx, requestsKey{}, requests), requests
}

// Request asks for the index of a debug file. Any more paths are those of the files that it refers to.
func Request(ctx context.Context, paths ...string) {
	r, ok := ctx.Value(requestsKey{}).(*Requests)
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.files, func(other []string) bool { return other[0] == paths[0] }) {
		r.files = append(r.files, paths)
	}
}

// All returns the paths of each request.
func (r *Requests) All() [][]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.files)
}
