package record

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/procfs"
)

const (
	recorderVariable = "BACKTRAIL_RECORDER"
	preloadVariable  = "LD_PRELOAD"
	// addedMark tells the runtime to hide a variable and the one before it: see btt_hide_added_variables.
	addedMark = " added"
	// AddressSanitizer refuses to start behind a preloaded library, unless told otherwise.
	asanVariable, asanOption = "ASAN_OPTIONS", "verify_asan_link_order=0"
)

// Environment returns an environment with what makes a program record.
func (r *Recorder) Environment(env []string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(v string) bool { return strings.HasPrefix(v, recorderVariable+"=") })
	env = append(env, recorderVariable+"="+strconv.Itoa(r.arena.id))
	if hooks := r.preloadFor(r.program).path; hooks != "" {
		env = addTo(addTo(env, preloadVariable, hooks), asanVariable, asanOption)
	}
	return env
}

// Executed gives a program that is about to start the variables that make it record, if its parent
// did not. It takes away hooks that its loader would complain of, and notes what will be missing.
func (r *Recorder) Executed(pid int, env []string) []string {
	r.arena.watching.Store(1)
	id, hasID := lookup(env, recorderVariable)
	if hasID && id != strconv.Itoa(r.arena.id) {
		return env // Another recorder has it.
	}
	exe := r.audit.program(pid)
	hooks, obstacle := r.hooksFor(pid, exe, env)
	r.audit.executed(pid, exe, obstacle)
	r.patcher.executed(pid, exe, obstacle)
	for _, other := range r.preloads {
		if other.path != hooks && !exe.static {
			env = removeFrom(env, preloadVariable, other.path)
		}
	}
	if exe.hasOwnHooks() || obstacle != "" {
		return env // Nothing would hide what we added.
	}
	preloaded, _ := lookup(env, preloadVariable)
	lacksHooks := hooks != "" && !exe.hasRuntime && !strings.Contains(preloaded, hooks)
	lacksID := !hasID && (hooks != "" || exe.hasRuntime)
	if !lacksHooks && !lacksID {
		return env
	}
	if lacksHooks {
		preloaded = strings.TrimPrefix(preloaded+":"+hooks, ":")
	}
	// Of two variables of one name, the loader takes the last.
	return append(env, preloadVariable+"="+preloaded, recorderVariable+"="+strconv.Itoa(r.arena.id)+addedMark)
}

// hooksFor returns the library that a process can load, if any, and what keeps it from recording, if anything.
func (r *Recorder) hooksFor(pid int, exe program, env []string) (library, obstacle string) {
	if gainsRights(pid) {
		return "", privileged
	}
	if obstacle = separation(pid); obstacle != "" || exe.static || exe.musl && !exe.importsHooks {
		return "", obstacle
	}
	// Compiling for another CPU is worth it only for a program that is sure to need it.
	_, built := r.preloads[exe.arch]
	if built || exe.importsHooks || exe.arch == hostArch {
		library = r.preloadFor(exe).path
	}
	options, _ := lookup(env, asanVariable)
	switch {
	case library == "":
		obstacle = "had no hooks built for " + exe.arch
	case !mapped.SameFile(procfs.Path(pid, "root")+library, library):
		obstacle = "ran in a chroot or a mount namespace that lacks the hooks"
	case exe.usesASan && !strings.Contains(options, asanOption):
		// It reads its options from /proc, where nothing that we add shows.
		obstacle = "uses AddressSanitizer, and its parent cleared " + asanVariable
	default:
		return library, ""
	}
	if exe.hasRuntime {
		return "", ""
	}
	return "", obstacle
}

// lookup returns a variable's last value.
func lookup(env []string, name string) (string, bool) {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value, true
		}
	}
	return "", false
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

// removeFrom undoes addTo.
func removeFrom(env []string, name, item string) []string {
	var kept []string
	for _, variable := range env {
		if strings.HasPrefix(variable, name+"=") && item != "" {
			variable = strings.NewReplacer(":"+item, "", item+":", "", item, "").Replace(variable)
		}
		if variable != name+"=" || slices.Contains(env, variable) {
			kept = append(kept, variable)
		}
	}
	return kept
}
