package record

import (
	"maps"
	"slices"
	"sync"
)

// awaited finds the programs that should have asked for their patches, and did not. It
// counts them by path, since a process in a namespace has another ID for itself.
type awaited struct {
	mu      sync.Mutex
	balance map[string]int
}

func (a *awaited) add(path string, n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.balance == nil {
		a.balance = map[string]int{}
	}
	a.balance[path] += n
}

// executed names a program that is about to start if its calls will be missing, and it shows no sign of hooks.
func (p *patcher) executed(pid int, exe program, obstacle string) {
	const anyMissing = ", so any calls in it are missing"
	switch patches := !p.rootHasHooks; {
	case exe.importsHooks || exe.definesHooks || exe.hasRuntime || obstacle == privileged:
	case exe.isGo && exe.static && patches:
		p.audit.noteGap(pid, exe.path, "is written in Go"+missing)
	case exe.static && !exe.hasSymbols && !exe.isGo:
		p.audit.noteGap(pid, exe.path, "is static and stripped, and does not link the runtime"+anyMissing)
	case !patches || !exe.hasSymbols || exe.isGo:
	case exe.static:
		p.audit.noteGap(pid, exe.path, "is static and does not link the runtime"+missing)
	case !exe.needsPatching():
		p.audit.noteGap(pid, exe.path, "has no hooks, and is not for glibc on x86-64 or AArch64"+missing)
	case obstacle != "":
		p.audit.noteGap(pid, exe.path, obstacle+missing)
	default:
		p.awaited.add(exe.path, 1)
	}
}

// noteAwaited is for when all the programs have ended.
func (p *patcher) noteAwaited() {
	p.awaited.mu.Lock()
	defer p.awaited.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(p.awaited.balance)) {
		if p.awaited.balance[path] > 0 {
			p.audit.noteGap(0, path, "did not reach the recorder to be patched, as in a sandbox or with too little address space"+missing)
		}
	}
}
