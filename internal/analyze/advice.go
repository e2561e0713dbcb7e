package analyze

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/report"
)

// advice says why names or lines are missing, and what to do. It notes in each listed library what it said of it.
func (b *builder) advice(listed []report.Module) []string {
	var advice, bareLibraries []string
	var bare []*report.Module
	for i, m := range b.snapshot.Modules {
		if !m.Main && !slices.Contains(b.used, m) || m.Path == snapshot.VDSO {
			continue
		}
		name, kind := names.Base(m.Path), m.Image().Symbols().Kind
		problems := m.Image().Symbols().Problems()
		for _, problem := range problems {
			advice = append(advice, problem.Error()+".")
		}
		switch {
		case m.Problem() != nil:
			// That a library is another build matters even where its frames are folded.
			if advice = append(advice, m.Problem().Error()+"."); !m.Main && errors.Is(m.Problem(), locate.ErrNotFound) {
				listed[i].Warning = advice[len(advice)-1]
			}
		case m.Main && m.Image().MapMisfit() != nil:
			advice = append(advice, m.Image().MapMisfit().Error()+".")
		case kind != symbol.None && kind != symbol.Symtab, len(problems) > 0:
		case !m.Main:
			bareLibraries, bare = append(bareLibraries, name), append(bare, &listed[i])
		default:
			advice = append(advice, b.adviseProgram(m, name))
		}
	}
	advice = slices.Concat(advice, b.unreadableCode(), b.unwoundValues())
	if len(bareLibraries) > 0 {
		advice = append(advice, fmt.Sprintf("No debug info was found for %s, so lines and some names are missing; %s.",
			strings.Join(bareLibraries, ", "), b.snapshot.System.LibraryRemedy()))
	}
	for _, library := range bare {
		library.Warning = advice[len(advice)-1]
	}
	return append(advice, b.unusedFiles(advice)...)
}

func (b *builder) adviseProgram(m *module.Module, name string) string {
	switch {
	case b.snapshot.System == system.Windows:
		return name + " has no matching PDB or other debug info, so names or lines are missing; pass its PDB with -e FILE."
	case origin.IsInstalled(m.Path):
		return fmt.Sprintf("No debug info was found for %s, so lines and some names are missing; install its debug package, or set DEBUGINFOD_URLS to your distribution's debuginfod server.", name)
	case slices.ContainsFunc(b.used, func(u *module.Module) bool { return u == m && !b.hasNames(m) }):
		return name + " is stripped, so names and lines are missing; pass the unstripped build or its debug file with -e FILE, or its MAP file with --map FILE."
	}
	return name + " has no debug info, so lines are missing; build it with -g, or pass its debug file with -e FILE."
}

func (b *builder) hasNames(m *module.Module) bool {
	for at, chain := range b.chains {
		if at.module == m && (chain[0].Function != "" || chain[0].File != "") {
			return true
		}
	}
	return false
}

// unusedFiles points out the named files that belong to no module, unless other advice has.
func (b *builder) unusedFiles(said []string) []string {
	var advice []string
	for _, image := range b.given {
		belongs := len(image.ID) == 0 || slices.ContainsFunc(b.snapshot.Modules, func(m *module.Module) bool {
			return bytes.Equal(m.ID, image.ID) || len(m.ID) == 0 && bytes.Equal(m.Image().ID, image.ID)
		})
		if !belongs && !slices.ContainsFunc(said, func(s string) bool { return strings.Contains(s, image.Path+" ") }) {
			advice = append(advice, fmt.Sprintf("%s was not used: its build ID, %x, is not that of anything that the process had loaded.", image.Path, image.ID))
		}
	}
	return advice
}

// unreadableCode says so if a frame is in an instruction set that has no decoder.
func (b *builder) unreadableCode() []string {
	for i := 0; i < len(b.stacks) && b.snapshot.Arch.HasModes(); i++ {
		for _, frame := range b.stacks[i].Frames {
			if set := b.snapshot.Arch.Set(frame.PC.Place().Mode).Unreadable; set != "" && frame.Module != nil {
				return []string{"Some of the code is " + set + ", which gets names only, so its callers may be missing."}
			}
		}
	}
	return nil
}
