package logs

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
)

// How unlikely to be chance the evidence for a binary must be.
const (
	// anyEvidence suits the file that the log or the user points at.
	anyEvidence = 1
	// someEvidence suits a file of another name, or a line that may be no frame.
	someEvidence = 1.0 / 32
	// firmEvidence suits a file that we came upon ourselves.
	firmEvidence = 1.0 / 1024
)

var errUnproved = errors.New("nothing in the log shows that it is the one that ran")

// binaries finds the files of the modules in a log.
type binaries struct {
	options Options
	finder  *locate.Finder
	// given holds the files that the user named, the MAP file last.
	given []*module.Image
	// named holds the images that gave a line.
	named map[*module.Image]bool
	// claimed holds the given images that the log has named.
	claimed map[*module.Image]bool
	hashes  map[*module.Image]string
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
	*b = binaries{
		options: b.options, finder: finder, named: map[*module.Image]bool{},
		claimed: map[*module.Image]bool{}, hashes: map[*module.Image]string{}, absent: map[string]error{},
	}
	if b.given = slices.Clone(finder.Given()); finder.Map() != nil {
		b.given = append(b.given, finder.Map())
	}
	return err
}

func (b *binaries) close() error {
	if b.finder == nil {
		return nil
	}
	return b.finder.Close()
}

// refresh starts afresh when a followed log has been quiet and a program may have
// been rebuilt or installed meanwhile, or when too many names are remembered.
func (b *binaries) refresh() {
	paused := b.options.Wait > 0 && !b.lastUsed.IsZero() && time.Since(b.lastUsed) > b.options.Wait
	if len(b.absent) > maxRemembered || paused && b.hasChanged() {
		// A file that is being rewritten leaves the old one in use until the next pause.
		_ = b.open()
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

// placeModule finds the binary of a module's sites, and places them in it.
func (b *binaries) placeModule(sites []*site) error {
	first := sites[0]
	demand := float64(anyEvidence)
	if !slices.ContainsFunc(sites, func(s *site) bool { return !s.weak }) {
		demand = someEvidence
	}
	var problem error
	var refused []*module.Image
	// The user's own binaries come first, under any name if the trace bears them out.
	for _, image := range b.given {
		same := isSameModule(first, image)
		if image.DebugOnly || !same && module.IsLibrary(first.module) != module.IsLibrary(image.Path) {
			continue
		}
		err := b.try(sites, image, map[bool]float64{true: anyEvidence, false: someEvidence}[same])
		if err == nil {
			return nil
		}
		if !errors.Is(err, errUnproved) && (same || b.mayStandFor(first, image)) {
			problem, refused = cmp.Or(problem, refusal(image, err)), append(refused, image)
		}
	}
	more, err := b.find(sites, demand)
	refused = append(refused, more...)
	if err == nil {
		return nil
	}
	// What is left cannot be tested: a debug, PDB or MAP file, or a trace of exact addresses.
	for _, image := range b.given {
		same := isSameModule(first, image)
		if !same && (demand < anyEvidence || !b.mayStandFor(first, image)) || slices.ContainsFunc(refused, image.IsBuildOf) {
			continue
		}
		why := b.try(sites, image, anyEvidence)
		if why == nil {
			return nil
		}
		problem = cmp.Or(problem, refusal(image, why))
	}
	return cmp.Or(problem, err)
}

// find places sites in a file from where the log points, or where programs and libraries are installed.
// It returns the images that the trace speaks against.
func (b *binaries) find(sites []*site, demand float64) (refused []*module.Image, problem error) {
	first := sites[0]
	for i, name := range moduleNames(first) {
		if err, ok := b.absent[name]; ok && len(first.id) == 0 {
			problem = cmp.Or(problem, err)
			continue
		}
		installed := installFolders(name)
		var why error
		want := locate.Want{Path: name, ID: first.id, Near: slices.Concat(b.options.Near, installed)}
		want.Fits = func(image *module.Image) error {
			defer unplace(sites)
			least := demand
			if slices.Contains(installed, filepath.Dir(image.Path)) {
				least = firmEvidence
			}
			err := b.try(sites, image, least)
			if err != nil && !errors.Is(err, errUnproved) {
				refused, why = append(refused, image), cmp.Or(why, refusal(image, err))
			} else if err != nil {
				why = cmp.Or(why, fmt.Errorf("%s was not used: %w; if it is, name it with -e FILE", image.Path, err))
			}
			return err
		}
		image, err := b.finder.Find(want)
		if err == nil && !slices.ContainsFunc(refused, image.IsBuildOf) {
			return refused, b.try(sites, image, anyEvidence)
		}
		if errors.Is(err, locate.ErrNotFound) {
			b.absent[name], problem = err, cmp.Or(problem, err)
		} else if i == 0 || isPath(name) && errors.Is(problem, locate.ErrNotFound) {
			// Any other word may be just the log's prefix, and some unrelated program's name.
			problem = cmp.Or(why, err)
		}
	}
	return refused, cmp.Or(problem, errors.New("a trace does not name its module; name it with -e FILE or --map FILE"))
}

// try places sites in an image, and leaves them there only if they fit it well enough.
func (b *binaries) try(sites []*site, image *module.Image, demand float64) error {
	err := b.checkIdentity(sites[0], image)
	if err == nil {
		var found evidence
		if found, err = place(sites, image); err == nil && found.chance() > demand {
			err = errUnproved
		}
	}
	if err != nil {
		unplace(sites)
	}
	return err
}

// claim notes the given images that sites name, so that they do not stand in for other programs in the log.
func (b *binaries) claim(sites []*site) {
	for _, image := range b.given {
		named := func(s *site) bool { return !s.weak && s.module != "" && stem(s.module) == stem(fileName(image)) }
		b.claimed[image] = b.claimed[image] || slices.ContainsFunc(sites, named)
	}
}

// checkIdentity compares what a log says outright about a binary.
func (b *binaries) checkIdentity(s *site, image *module.Image) error {
	switch {
	case len(s.id) > 0 && len(image.ID) > 0 && !bytes.Equal(s.id, image.ID):
		return fmt.Errorf("its build ID is %x, and %x ran", image.ID, s.id)
	case len(s.id) > 0 && len(image.ID) == 0 && image.Format == module.ELF:
		return fmt.Errorf("it has no build ID, and %x ran", s.id)
	case s.timeStamp != 0 && image.TimeStamp != 0 && s.timeStamp != image.TimeStamp:
		return fmt.Errorf("its time stamp is 0x%08x, and 0x%08x ran", image.TimeStamp, s.timeStamp)
	case s.layout != nil && image.Format == module.MAP:
		return image.DifferenceFromLayout(s.layout)
	case s.fileHash == "" || image.Format != module.ELF || image.DebugOnly:
		return nil
	}
	if b.hashes[image] == "" {
		sum := sha256.Sum256(image.Contents)
		b.hashes[image] = hex.EncodeToString(sum[:])
	}
	if hash := b.hashes[image]; !strings.HasPrefix(hash, s.fileHash) {
		return fmt.Errorf("its SHA-256 starts with %.16s, and %s ran", hash, s.fileHash)
	}
	return nil
}

// mayStandFor reports whether the user must have meant an image as a site's program, despite its name.
func (b *binaries) mayStandFor(s *site, image *module.Image) bool {
	if module.IsLibrary(s.module) || b.claimed[image] && s.module != "" || s.module != "" && module.IsLibrary(fileName(image)) {
		return false
	}
	return !slices.ContainsFunc(b.given, func(other *module.Image) bool {
		return other != image && !other.IsBuildOf(image) && (s.module == "" || !module.IsLibrary(fileName(other)))
	})
}
