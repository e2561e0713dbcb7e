package unwind

const (
	// mostUnfolded is how often a run of frames may repeat before it is folded.
	mostUnfolded = 32
	// longestCycle is the longest run that is folded.
	longestCycle = 128
	// Only this many frames at each end of a stack keep their state.
	statefulFrames = 2048
)

// frameList collects frames and folds recursion as it goes, so that a stack
// overflow takes no more memory than a shallow stack.
type frameList struct {
	frames []Frame
	// floor is the index of the first frame after the last cycle.
	floor int
	// echoes[n] is for how many frames in a row each has been like the one n before it.
	echoes [longestCycle + 1]int32
	// open is the length of the cycle that ends the list, while it still repeats.
	open int
	// partial is what has been seen of its next repeat.
	partial []Frame
}

func (l *frameList) add(frame Frame) {
	if l.open > 0 {
		cycle := l.frames[len(l.frames)-l.open:]
		if alike(&frame, &cycle[len(l.partial)]) {
			if l.partial = append(l.partial, frame); len(l.partial) == l.open {
				cycle[0].Cycle.Times++
				l.partial = l.partial[:0]
			}
			return
		}
		l.closeCycle()
	}
	l.frames = append(l.frames, frame)
	last := len(l.frames) - 1
	if last >= 2*statefulFrames+mostUnfolded*longestCycle {
		l.frames[last-statefulFrames-mostUnfolded*longestCycle].State = nil
	}
	// A run is not looked for until there are frames enough for it, which in most stacks is never.
	unfolded := len(l.frames) - l.floor
	for length := 1; length <= min(longestCycle, unfolded/(mostUnfolded+1)); length++ {
		switch {
		case unfolded == (mostUnfolded+1)*length:
			l.echoes[length] = l.countEchoes(length)
		case alike(&l.frames[last], &l.frames[last-length]):
			l.echoes[length]++
		default:
			l.echoes[length] = 0
		}
		if int(l.echoes[length]) == mostUnfolded*length {
			l.openCycle(length)
			return
		}
	}
}

func (l *frameList) countEchoes(length int) (count int32) {
	for i := len(l.frames) - 1; i-length >= l.floor && alike(&l.frames[i], &l.frames[i-length]); i-- {
		count++
	}
	return count
}

func alike(a, b *Frame) bool { return a.PC == b.PC && a.LostBytes == b.LostBytes }

func (l *frameList) openCycle(length int) {
	start := len(l.frames) - (mostUnfolded+1)*length
	l.frames = l.frames[:start+length]
	l.frames[start].Cycle = Cycle{Frames: length, Times: mostUnfolded + 1}
	l.open, l.floor = length, len(l.frames)
}

func (l *frameList) closeCycle() {
	partial := l.partial
	l.open, l.partial = 0, nil
	for _, frame := range partial {
		l.add(frame)
	}
}

func (l *frameList) finish() []Frame {
	for l.open > 0 {
		l.closeCycle()
	}
	return l.frames
}
