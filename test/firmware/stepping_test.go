package firmware

import (
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/report"
)

// trial is one dump in a long log, and what should come of it.
type trial struct {
	moment
	layout string
	lines  []string
	// whole is set if the dump has all that a walk to the root needs.
	whole, hasStack, damaged bool
}

func linesOf(text string, console int) (lines []string) {
	for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
		lines = append(lines, consoles[console%len(consoles)](line, i))
	}
	return lines
}

// trialsOf prints each moment as if a fault had come there, in each layout by turns.
func trialsOf(b board, moments []moment, layouts []layout) (trials []trial) {
	for i, m := range moments {
		if b == rv32 {
			trials = append(trials, trial{m, "ESP-IDF", linesOf(espIDF(m), i), true, true, false})
			continue
		}
		l := layouts[i%len(layouts)]
		text := l.print(m.asFault(b == m4f && i%3 > 0))
		trials = append(trials, trial{m, l.name, linesOf(text, i/len(layouts)), l.hasStack && (l.bothStacks || m.taskStack == nil), l.hasStack, false})
	}
	return trials
}

// run decodes all the trials as one log, and returns the frames of each.
func run(t *testing.T, trials []trial, image string) [][]report.Frame {
	const boot = "booting\nclock ok\nuart ok\nflash ok\nsensors ok\nradio ok\nshell ok\nwatchdog ok\nrunning\n"
	var log strings.Builder
	starts, line := make([]int, len(trials)), 1
	for i, trial := range trials {
		text := strings.Join(trial.lines, "") + "\n" + boot
		log.WriteString(text)
		starts[i], line = line, line+strings.Count(text, "\n")
	}
	frames := make([][]report.Frame, len(trials))
	for _, frame := range decode(t, log.String(), image).Frames {
		i := sort.SearchInts(starts, frame.LogLine+1) - 1
		frames[i] = append(frames[i], frame)
	}
	return frames
}

// unwound returns the pcs of the frames that were found on the stack.
func unwound(frames []report.Frame) (pcs []uint64) {
	for _, f := range frames {
		if f.FoundBy != "" && f.FoundBy != report.FoundByTailCall && !f.Inlined && f.Function != "" && f.PC != nil {
			pcs = append(pcs, uint64(*f.PC))
		}
	}
	return pcs
}

// isPartOf reports whether a stack is the true one, with at most some frames missing.
func isPartOf(stack, truth []uint64) bool {
	for _, address := range truth {
		if len(stack) > 0 && stack[0] == address {
			stack = stack[1:]
		}
	}
	return len(stack) == 0
}

// check fails on any false frame. It returns the share of the whole dumps that gave the whole stack, and of all that gave their pc.
func check(t *testing.T, trials []trial, image string) (complete, placed float64) {
	t.Helper()
	whole, wrong, short := 0, 0, map[string]int{}
	for i, frames := range run(t, trials, image) {
		trial, got := trials[i], unwound(frames)
		if !isPartOf(got, trial.truth) {
			if wrong++; wrong <= 2 {
				t.Errorf("%s gives %x, want %x\n%s", trial.layout, got, trial.truth, strings.Join(trial.lines, ""))
			}
		}
		if len(got) > 0 {
			placed++
		} else if !trial.damaged {
			short["no pc in "+trial.layout]++
		}
		if !trial.whole {
			continue
		}
		if whole++; slices.Equal(got, trial.truth) {
			complete++
		} else {
			short[trial.layout]++
		}
	}
	t.Logf("%d dumps, %d with a false frame, %.0f with their pc; %.0f of %d whole ones complete, and short: %v", len(trials), wrong, placed, complete, whole, short)
	return complete / float64(max(whole, 1)), placed / float64(len(trials))
}

func symbols(t *testing.T, image string) []elf.Symbol {
	file, err := elf.Open(image)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	all, _ := file.Symbols()
	return all
}

func TestEveryInstruction(t *testing.T) {
	builds := []struct {
		board
		options string
	}{
		{m0, "-g -Os"}, {m4f, "-g -O2"}, {m33, "-O1"}, {rv32, "-g -O2"},
	}
	for _, b := range builds {
		t.Run(b.name+" "+b.options, func(t *testing.T) {
			t.Parallel()
			image := b.build(t, b.options, "testdata/work.cpp")
			all := symbols(t, image)
			moments, depths := b.stepThrough(t, image, all[slices.IndexFunc(all, func(s elf.Symbol) bool { return s.Name == "finished" })].Value)
			if t.Log("moments by depth of interrupts:", depths); b.board != rv32 && depths[1] < 50 {
				t.Errorf("only %d moments are in an interrupt", depths[1])
			}
			trials := trialsOf(b.board, moments, layouts)
			if complete, placed := check(t, trials, image); complete < 0.95 || placed < 0.95 {
				t.Errorf("%.1f%% of the stacks are complete, and %.1f%% have their pc", 100*complete, 100*placed)
			}
			// The count of layouts is prime, so every fourth trial still has them all.
			for i := range len(trials) / 4 {
				trials[i] = trials[4*i]
			}
			trials = trials[:len(trials)/4]
			t.Run("cut", func(t *testing.T) { check(t, damage(trials, cut), image) })
			t.Run("garbled", func(t *testing.T) { check(t, damage(trials, garble), image) })
			for _, change := range []int{1, 8} {
				t.Run(fmt.Sprint("rebuilt ", change), func(t *testing.T) {
					checkOtherBuild(t, trials, image, b.build(t, fmt.Sprint(b.options, " -DREBUILT=", change), "testdata/work.cpp"))
				})
			}
		})
	}
}

func damage(trials []trial, harm func(*rand.Rand, string) string) (damaged []trial) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, trial := range trials {
		trial.lines, trial.whole, trial.damaged = []string{harm(random, strings.Join(trial.lines, ""))}, false, true
		damaged = append(damaged, trial)
	}
	return damaged
}

func cut(random *rand.Rand, text string) string { return text[:random.IntN(len(text))] }

// garble does what a serial line does: it drops a few bytes or a line, or turns one into noise.
func garble(random *rand.Rand, text string) string {
	for range 1 + random.IntN(3) {
		at := random.IntN(len(text))
		switch rest := text[at:]; random.IntN(3) {
		case 0:
			text = text[:at] + rest[min(1+random.IntN(12), len(rest)):]
		case 1:
			text = text[:at] + string([]byte{"\xff\x00~?#z"[random.IntN(6)]}) + rest[1:]
		default:
			_, rest, _ = strings.Cut(rest, "\n")
			text = text[:strings.LastIndexByte(text[:at], '\n')+1] + rest
		}
	}
	return text
}

// checkOtherBuild decodes dumps with a build that did not print them. A frame may be named only if it is in the same function there.
func checkOtherBuild(t *testing.T, trials []trial, ran, other string) {
	functionAt := func(all []elf.Symbol, address uint64) string {
		i := slices.IndexFunc(all, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) == elf.STT_FUNC && address-s.Value&^1 < s.Size })
		if i < 0 {
			return ""
		}
		return all[i].Name
	}
	truth, taken := symbols(t, ran), symbols(t, other)
	named, wrong := 0, map[bool]int{}
	for i, frames := range run(t, trials, other) {
		if len(frames) > 0 {
			named++
		}
		if slices.ContainsFunc(frames, func(f report.Frame) bool {
			if f.PC == nil || f.Function == "" || f.FoundBy == report.FoundByTailCall {
				return false
			}
			at := uint64(*f.PC)
			if f.FoundBy != report.FoundByContext && f.FoundBy != report.FoundBySignal {
				at--
			}
			return functionAt(truth, at) != functionAt(taken, at)
		}) {
			hasStack := trials[i].hasStack
			if wrong[hasStack]++; hasStack && wrong[true] <= 2 {
				t.Errorf("%s gives %x, for %x", trials[i].layout, unwound(frames), trials[i].truth)
			}
		}
	}
	t.Logf("%d dumps, %d named; wrongly: %d with a stack, %d with only registers", len(trials), named, wrong[true], wrong[false])
}
