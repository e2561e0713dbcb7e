package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
)

// The values of Thread.State.
const (
	StateRunning = "running"
	StateWaiting = "waiting"
)

// The values of Wait.Kind.
const (
	WaitMutex     = "mutex"     // or a Windows critical section
	WaitRWLock    = "rwlock"    // a lock that readers can share
	WaitCondition = "condition" // a condition variable
	WaitSemaphore = "semaphore" // POSIX's, System V's or C++'s
	WaitJoin      = "join"      // another thread's end
	WaitIO        = "io"        // a file, a pipe or a socket
	WaitSleep     = "sleep"     // a time, or a signal
	WaitFutex     = "futex"     // a word of memory, whose meaning is not known
	WaitChild     = "child"     // a child process
)

// Wait is what a thread waits for.
type Wait struct {
	// Kind is a constant such as [WaitMutex].
	Kind    string  `json:"kind"`
	Address Address `json:"address,omitempty"`
	// Name is the variable, as the waiting thread's source would write it, or what its only descriptor leads to.
	Name string `json:"name,omitempty"`
	// Owner is the ID of the thread that holds the lock, or whose end is awaited.
	Owner int `json:"owner,omitempty"`
	// OwnerExited means that it ended without unlocking, and OwnerElsewhere that it is not of this process.
	OwnerExited    bool `json:"owner_exited,omitempty"`
	OwnerElsewhere bool `json:"owner_elsewhere,omitempty"`
	// Readers counts the threads that share a rwlock.
	Readers int `json:"readers,omitempty"`
	// Timed means that the wait has a time limit.
	Timed bool `json:"timed,omitempty"`
	// Call names the system call.
	Call        string       `json:"call,omitempty"`
	Descriptors []Descriptor `json:"descriptors,omitempty"`
}

// Descriptor is an open file.
type Descriptor struct {
	Number int `json:"number"`
	// Name is its path, or a socket's ends. Only a live process tells it.
	Name string `json:"name,omitempty"`
}

// isForLock reports whether the wait is, or may be, for something that another thread holds.
func (w *Wait) isForLock() bool {
	return w != nil && (w.Kind == WaitMutex || w.Kind == WaitRWLock || w.Kind == WaitFutex)
}

// activity says what a thread is doing, as in "waits for mutex `ledger`, which 5752 holds". It may be empty.
func (thread *Thread) activity() string {
	w := thread.WaitsFor
	switch {
	case thread.State == StateRunning && thread.CPUPercent > 0:
		return fmt.Sprintf("is running, with %d%% of a CPU", thread.CPUPercent)
	case w == nil && thread.State != "":
		return "is " + thread.State
	case w == nil:
		return ""
	case w.Kind == WaitSleep && w.Timed:
		return "sleeps"
	case w.Kind == WaitFutex && thread.libraryCalled() != "":
		return "waits in " + thread.libraryCalled() + w.futexDetails()
	case w.Timed:
		return "waits, with a time limit, for " + w.object() + w.holder(thread.ID)
	}
	return "waits for " + w.object() + w.holder(thread.ID)
}

// libraryCalled names the C++ or Rust library function that the program's own code is in, such as std::future::get, if it is in one.
func (thread *Thread) libraryCalled() string {
	own := slices.IndexFunc(thread.Frames, func(f Frame) bool { return f.isOwn() })
	if own < 1 || thread.Frames[own].LostBytes > 0 || !strings.Contains(thread.Frames[own-1].shortName(), "::") {
		return ""
	}
	return thread.Frames[own-1].shortName()
}

// futexDetails follows the name of a function that waits on a futex. A bare address would be of some part of the library's.
func (w *Wait) futexDetails() (details string) {
	if w.Name != "" && !strings.HasPrefix(w.Name, "std::") {
		details = ", on `" + w.Name + "`"
	}
	if w.Timed {
		details += ", with a time limit"
	}
	return details
}

func (w *Wait) object() string {
	switch {
	case w.Kind == WaitSleep:
		return "a signal"
	case w.Kind == WaitChild:
		return "a child process"
	case w.Kind == WaitIO:
		return w.files()
	case w.Kind == WaitJoin && w.Owner != 0:
		return fmt.Sprintf("thread %d to end", w.Owner)
	case w.Kind == WaitJoin:
		return "a thread to end"
	case w.Name != "":
		return w.Kind + " `" + w.Name + "`"
	case w.Address != 0:
		return "the " + w.Kind + " at " + w.Address.String()
	}
	return "a " + w.Kind
}

func (w *Wait) holder(waiter int) string {
	switch {
	case w.Readers == 1:
		return ", which a reader holds"
	case w.Readers > 1:
		return ", which " + terminal.Count(w.Readers, "reader") + " hold"
	case w.Owner == 0 || w.Kind == WaitJoin:
		return ""
	case w.OwnerExited:
		return fmt.Sprintf(", whose owner %d has exited", w.Owner)
	case w.OwnerElsewhere:
		return fmt.Sprintf(", whose owner %d is not in this process", w.Owner)
	case w.Owner == waiter:
		return ", which it holds itself"
	}
	return fmt.Sprintf(", which %d holds", w.Owner)
}

func (w *Wait) files() string {
	const mostNamed = 3
	var files []string
	for _, d := range w.Descriptors[:min(len(w.Descriptors), mostNamed)] {
		file := "descriptor " + strconv.Itoa(d.Number)
		if d.Name != "" {
			file += " (" + d.Name + ")"
		}
		files = append(files, file)
	}
	text := strings.Join(files, ", ")
	if more := len(w.Descriptors) - len(files); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	} else if len(files) == 0 {
		text = "input or output"
	}
	if w.Call != "" {
		text += " in " + w.Call
	}
	return text
}
