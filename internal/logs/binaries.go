package logs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/module"
)

// The evidence, in bits, that a file needs if the log or the user does not point at it.
const (
	// renamedDemand suits a file that the user gave, whose name is not the module's.
	renamedDemand = 10
	// firmDemand suits one that we came upon ourselves, or that is of another kind than the module seems to be.
	firmDemand = 14
)

// binaries finds the files of the modules in a log.
type binaries struct {
	options Options
	finder  *locate.Finder
	known   map[*module.Image]*binary
	// given holds the files that the user named, the MAP file last.
	given []*binary
	// absent holds the errors of files that were not found.
	absent   map[string]error
	lastUsed time.Time
}

func (b *binaries) open() error {
	finder, err := b.options.Open()
	if err != nil {
		return err
	}
	err = b.close()
	*b = binaries{options: b.options, finder: finder, known: map[*module.Image]*binary{}, absent: map[string]error{}}
	for _, image := range append(slices.Clone(finder.Given()), finder.Map()) {
		if image != nil {
			b.given = append(b.given, b.binaryOf(image))
		}
	}
	return err
}

func (b *binaries) binaryOf(image *module.Image) *binary {
	if b.known[image] == nil {
		b.known[image] = newBinary(image)
	}
	return b.known[image]
}

func (b *binaries) close() error {
	if b.finder == nil {
		return nil
	}
	return b.finder.Close()
}

// refresh starts afresh when a followed log has been quiet and a program may have been rebuilt or installed meanwhile.
func (b *binaries) refresh() {
	paused := b.options.Wait > 0 && !b.lastUsed.IsZero() && time.Since(b.lastUsed) > b.options.Wait
	if paused && b.hasChanged() || len(b.known) > maxRemembered {
		// A file that is being rewritten leaves the old one in use until the next pause.
		_ = b.open()
	}
	if len(b.absent) > maxRemembered {
		clear(b.absent)
	}
	b.lastUsed = time.Now()
}

func (b *binaries) hasChanged() bool {
	for path := range b.absent {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return b.finder.Stale()
}

// placeModule finds the binary of a module's mentions, and places them in it.
func (b *binaries) placeModule(mentions []*mention) error {
	first, standing := mentions[0], bestStanding(mentions)
	demand := standing.demand()
	if first.Offset.Known || first.FromName.Known {
		// A file of the right name shows that "app+0x1d" is a frame.
		demand = min(demand, callBits)
	}
	var problem error
	var refused []*module.Image
	// The user's own binaries come first, under any name if the trace bears them out.
	for _, image := range b.given {
		same, least := isSameModule(first, image), demand
		switch {
		case image.DebugOnly || !same && mayHoldTrampoline(first.Module) && !mayHoldTrampoline(image.Path):
			continue
		case !same && isLoadable(first.Module) != isLoadable(image.Path):
			least = max(standing.demand(), firmDemand)
		case !same:
			least = max(standing.demand(), renamedDemand)
		}
		err := try(mentions, image, least)
		if err == nil {
			return nil
		}
		if !errors.Is(err, errUnproved) && (same || b.mayStandFor(first, image)) {
			problem, refused = cmp.Or(problem, refusal(image, err)), append(refused, image.Image)
		}
	}
	more, err := b.find(mentions, demand)
	refused = append(refused, more...)
	if err == nil {
		return nil
	}
	// What is left cannot be tested: a debug, PDB or MAP file, or a trace of exact addresses.
	for _, image := range b.given {
		same := isSameModule(first, image)
		if !same && (standing < sure || first.ModuleGuessed || !b.mayStandFor(first, image)) || slices.ContainsFunc(refused, image.IsBuildOf) {
			continue
		}
		why := try(mentions, image, 0)
		if why == nil && (standing > stray || !image.ShowsCalls()) {
			return nil
		}
		unplace(mentions)
		problem = cmp.Or(problem, refusal(image, cmp.Or(why, errUnproved)))
	}
	return cmp.Or(problem, err)
}

// find places mentions in a file from where the log points, or where programs and libraries are installed.
// It returns the images that the trace speaks against.
func (b *binaries) find(mentions []*mention, demand int) (refused []*module.Image, problem error) {
	first := mentions[0]
	candidates, guess := moduleNames(first), permanentName(first.Module)
	if guess != "" {
		candidates = append(candidates, guess)
	}
	for i, name := range candidates {
		if err, ok := b.absent[name]; ok && len(first.ID) == 0 {
			problem = cmp.Or(problem, err)
			continue
		}
		installed := installFolders(name)
		var why error
		want := locate.Want{Path: name, ID: first.ID, Near: slices.Concat(b.options.Near, installed)}
		want.Fits = func(image *module.Image) error {
			defer unplace(mentions)
			least := demand
			if slices.Contains(installed, filepath.Dir(image.Path)) || name == guess {
				least = max(bestStanding(mentions).demand(), renamedDemand)
			}
			err := try(mentions, b.binaryOf(image), least)
			if err != nil && !errors.Is(err, errUnproved) {
				refused, why = append(refused, image), cmp.Or(why, refusal(b.binaryOf(image), err))
			} else if err != nil {
				why = cmp.Or(why, fmt.Errorf("%s was not used: %w; if it is, name it with -e FILE", image.Path, err))
			}
			return err
		}
		image, err := b.finder.Find(want)
		if err == nil && !slices.ContainsFunc(refused, image.IsBuildOf) {
			return refused, try(mentions, b.binaryOf(image), 0)
		}
		if errors.Is(err, locate.ErrNotFound) {
			b.absent[name], problem = err, cmp.Or(problem, err)
		} else if i == 0 || facts.IsPath(name) && errors.Is(problem, locate.ErrNotFound) {
			// Any other word may be just the log's prefix, and some unrelated program's name.
			problem = cmp.Or(why, err)
		}
	}
	return refused, cmp.Or(problem, errors.New("a trace does not name its module; name it with -e FILE or --map FILE"))
}

// try places a module's mentions in an image, and leaves them there only if they fit it well enough.
func try(mentions []*mention, image *binary, demand int) error {
	return tryAll(trial{image: image, mentions: mentions, named: true}, demand)
}

func tryAll(t trial, demand int) error {
	err := t.image.checkIdentity(t.mentions[0])
	if err == nil {
		err = t.fit(demand)
	}
	if err != nil {
		unplace(t.mentions)
	}
	return err
}

// claim notes the given images that a trace names, so that they do not stand in for other programs in the log.
func (b *binaries) claim(t *trace) {
	for _, image := range b.given {
		named := func(m *mention) bool {
			return m.standing == sure && m.Module != "" && stem(m.Module) == stem(fileName(image))
		}
		image.claimed = image.claimed || slices.ContainsFunc(t.mentions, named)
	}
}

// mayStandFor reports whether the user must have meant an image as a mention's program, despite its name.
func (b *binaries) mayStandFor(m *mention, image *binary) bool {
	if isLoadable(m.Module) || image.claimed && m.Module != "" || m.Module != "" && isLoadable(fileName(image)) {
		return false
	}
	return !slices.ContainsFunc(b.given, func(other *binary) bool {
		return other != image && !other.IsBuildOf(image.Image) && (m.Module == "" || !isLoadable(fileName(other)))
	})
}
