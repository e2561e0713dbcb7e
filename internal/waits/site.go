package waits

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// siteDepth is how many frames may lie between a system call and the function that says what it is for.
// Wine's critical sections and an unoptimized Rust or C++ library need six.
const siteDepth = 8

// place is the pcs of a stack's innermost frames.
type place [siteDepth]uint64

// site is what the innermost functions of a stack say of its wait.
type site struct {
	// kind is a constant such as report.WaitMutex, or empty. frame is the outermost that is in a function of that kind.
	kind  string
	frame int
	// isLibc means that the function is the system's own, so that its object's layout is known.
	isLibc bool
	// isNameless means that nothing names the function that made the call, nor the one by which its
	// module was entered, and that it may be one of the C library's locks.
	isNameless bool
}

// systemWaits has the functions of C libraries and of Windows, without underscores in front or a "64" at the end.
var systemWaits = map[string][]string{
	report.WaitMutex: {
		"pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock", "pthread_mutex_lock_full",
		"pthread_mutex_clocklock_common", "pthread_mutex_cond_lock", "mtx_lock", "mtx_timedlock",
		"RtlEnterCriticalSection", "EnterCriticalSection", "RtlpEnterCriticalSectionContended",
		"RtlpWaitOnCriticalSection", "RtlpWaitForCriticalSection",
	},
	report.WaitRWLock: {
		"pthread_rwlock_rdlock", "pthread_rwlock_timedrdlock", "pthread_rwlock_clockrdlock",
		"pthread_rwlock_wrlock", "pthread_rwlock_timedwrlock", "pthread_rwlock_clockwrlock",
		"RtlAcquireSRWLockExclusive", "RtlAcquireSRWLockShared",
	},
	report.WaitCondition: {
		"pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "cnd_wait", "cnd_timedwait",
		"RtlSleepConditionVariableCS", "RtlSleepConditionVariableSRW",
	},
	report.WaitSemaphore: {"sem_wait", "sem_timedwait", "sem_clockwait", "new_sem_wait", "new_sem_wait_slow"},
	report.WaitJoin:      {"pthread_join", "pthread_timedjoin_np", "pthread_clockjoin_np", "pthread_clockjoin_ex", "thrd_join"},
}

// libraryWaits has parts of the names of the functions with which Rust's and C++'s libraries wait on a futex themselves.
var libraryWaits = []struct{ part, kind string }{
	{"::Mutex::lock_contended", report.WaitMutex}, {"::Mutex>::lock_contended", report.WaitMutex},
	{"::RwLock::read_contended", report.WaitRWLock}, {"::RwLock>::read_contended", report.WaitRWLock},
	{"::RwLock::write_contended", report.WaitRWLock}, {"::RwLock>::write_contended", report.WaitRWLock},
	{"futex::Condvar", report.WaitCondition}, {"futex_condvar::Condvar", report.WaitCondition},
	{"std::__atomic_semaphore::", report.WaitSemaphore}, {"std::counting_semaphore<", report.WaitSemaphore},
}

func (f *finder) siteOf(stack *unwind.Stack) site {
	var key place
	frames := stack.Frames[:min(len(stack.Frames), siteDepth)]
	for i := range frames {
		key[i] = frames[i].PC.Address()
	}
	found, ok := f.sites[key]
	if !ok {
		found = readSite(frames)
		f.sites[key] = found
	}
	return found
}

func readSite(frames []unwind.Frame) site {
	found, inLibrary := site{isNameless: true}, true
	var library *module.Module
	for i := range frames {
		frame := &frames[i]
		if frame.Trampoline {
			break
		}
		// A stripped C library has no name for the function to which the one that was called has jumped.
		called, own := []string{frame.ImportCalled()}, frame.Names()
		if inLibrary && frame.Module != nil && frame.Module.Path != snapshot.VDSO {
			if library == nil {
				library = frame.Module
				// The C library's own locks do not go through syscall(2), but other libraries' do.
				found.isNameless = !isInSyscallFunction(frames[i:])
			}
			inLibrary = frame.Module == library
			found.isNameless = found.isNameless && called[0] == "" && (!inLibrary || !slices.ContainsFunc(own, isName))
		}
		found.note(called, max(i-1, 0))
		found.note(own, i)
	}
	found.isNameless = found.isNameless && found.kind == ""
	return found
}

// isInSyscallFunction reports whether the first of some frames makes its system call for syscall(2).
func isInSyscallFunction(frames []unwind.Frame) bool {
	m := frames[0].Module
	takesNumber := func(f *unwind.Frame) bool {
		return f.Module == m && m.Image().Code().TakesCallNumber(f.PC.Less(m.Bias).Place())
	}
	if !takesNumber(&frames[0]) {
		return false
	}
	// Where arguments go on the stack, glibc makes each call that has many through one helper.
	return !slices.Contains(m.Image().Arch.Tracing.CallArguments[:], cpu.None) || len(frames) > 1 && takesNumber(&frames[1])
}

// note takes the first kind that a name gives.
func (s *site) note(names []string, frame int) {
	for _, name := range names {
		if kind, isLibc := kindOf(name); kind != "" && (s.kind == "" || s.kind == kind) {
			s.kind, s.frame, s.isLibc = kind, frame, s.isLibc || isLibc
		}
	}
}

func kindOf(function string) (kind string, isLibc bool) {
	plain, _, _ := strings.Cut(strings.TrimLeft(function, "_"), "@")
	plain, _, _ = strings.Cut(plain, ".") // GCC's copies, as in "f.constprop.0"
	plain = strings.TrimSuffix(strings.TrimSuffix(plain, "64"), "_time")
	for kind, functions := range systemWaits {
		if slices.Contains(functions, plain) {
			return kind, true
		}
	}
	for _, wait := range libraryWaits {
		if strings.Contains(function, wait.part) {
			return wait.kind, false
		}
	}
	return "", false
}

func isName(name string) bool { return name != "" }
