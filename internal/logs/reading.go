package logs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/module"
)

// The bits that are taken off a reading which is not the usual one.
const (
	rareCost    = 10
	unusualCost = 3
	// leadBits is how far ahead of every other the reading that is taken must be.
	leadBits = 3
)

// unnamedDemand is the least evidence for a module that the log does not name, and that could be anywhere.
const unnamedDemand = 10

var (
	errUnproved  = errors.New("nothing in the log shows that it is the one that ran")
	errAmbiguous = errors.New("the log's numbers can be read in more than one way")
	errOutside   = errors.New("none of the log's addresses or functions is in it")
)

// trial is the question of whether some mentions are in an image.
type trial struct {
	image    *binary
	mentions []*mention
	// named means that the log puts them all in one module, so that none may lie outside the image.
	named bool
	// least is the evidence, in bits, below which a reading is of no use.
	least int
}

// reading is one way to turn mentions into an image's addresses.
type reading struct {
	origin offsetOrigin
	// bias is what to subtract from an address of the process.
	bias facts.Maybe
	cost int
}

// fit places the mentions by the one reading that the image bears out, if its evidence meets a demand.
func (t trial) fit(demand int) error {
	var best reading
	var problem error
	const none = -1 << 30
	t.least = demand
	bestBits, rivalBits := none, none
	readings := t.readings()
	for _, r := range readings {
		found, err := t.try(r)
		switch bits := found.bits - r.cost; {
		case err != nil:
			problem = cmp.Or(problem, err)
		case bits < t.demandFor(r, demand):
			problem = cmp.Or(problem, errUnproved)
		case len(readings) == 1:
			return nil
		case bits > bestBits:
			best, bestBits, rivalBits = r, bits, bestBits
		default:
			rivalBits = max(rivalBits, bits)
		}
		unplace(t.mentions)
	}
	switch {
	case bestBits != none && bestBits-rivalBits < leadBits:
		return errAmbiguous
	case bestBits != none:
		_, err := t.try(best)
		return err
	case t.image.Movable && !slices.ContainsFunc(t.mentions, t.saysWhere) && slices.ContainsFunc(t.mentions, hasAddress):
		return t.search(demand)
	}
	return cmp.Or(problem, errOutside)
}

func hasAddress(m *mention) bool { return m.Address.Known }

// saysWhere reports whether a mention has a place in the image by its own line.
func (t trial) saysWhere(m *mention) bool {
	return m.mapping != nil && t.named || m.Offset.Known && (t.named || !m.Address.Known) || m.FromName.Known && len(t.image.functionsNamed(m.Name)) > 0
}

// demandFor adjusts a demand for a reading that has just been tried.
func (t trial) demandFor(r reading, demand int) int {
	// Addresses this close to a program, and yet outside it, belong to a larger one.
	const nearby = 16 << 20
	switch isNear := func(m *mention) bool {
		return m.image == nil && m.Address.Known && m.Address.Value-r.bias.Value-t.image.Start < t.image.End-t.image.Start+nearby && m.Register == cpus.NoRegister
	}; {
	case t.named || !r.bias.Known:
		return demand
	case t.image.Movable && r.bias.Value != t.image.PreferredBase && r.bias.Value != -t.image.Start, t.image.ShowsCalls() && slices.ContainsFunc(t.mentions, isNear):
		return max(demand, unnamedDemand)
	case !t.image.ShowsCalls() && bestStanding(t.mentions) > stray:
		return 0 // Without its code, an image can show no more than that the addresses are in it.
	}
	return demand
}

// readings lists those that need no search.
func (t trial) readings() []reading {
	if slices.ContainsFunc(t.mentions, t.saysWhere) {
		return t.origins()
	}
	var readings []reading
	add := func(bias uint64, cost int) {
		const most = 16
		isInside := func(m *mention) bool { return m.Address.Known && t.image.spans(m.Address.Value-bias) }
		isSame := func(r reading) bool { return r.bias.Value == bias }
		if len(readings) < most && !slices.ContainsFunc(readings, isSame) && (slices.ContainsFunc(t.mentions, isInside) || bias == 0 && !t.image.Movable) {
			readings = append(readings, reading{bias: facts.Some(bias), cost: cost})
		}
	}
	if !t.image.Movable {
		add(0, 0)
	}
	for _, m := range t.mentions {
		if m.base.Known && t.image.Movable {
			add(m.base.Value-t.image.Start, 0)
		}
		if m.Address.Known && m.Offset.Known && t.image.Movable {
			add(m.Address.Value-m.Offset.Value-t.image.Start, 0)
		}
	}
	if t.image.PreferredBase != 0 {
		add(t.image.PreferredBase, 0)
	}
	// Many producers print an offset as though it were an address.
	if t.mentions[0].origin == fromStart || t.named && t.image.Movable {
		add(-t.image.Start, 0)
	} else if t.image.ShowsCalls() {
		add(-t.image.Start, unusualCost)
	}
	return readings
}

// origins lists what the offsets may count from. The two that are common differ only in a program with a fixed address.
func (t trial) origins() []reading {
	counted := slices.IndexFunc(t.mentions, func(m *mention) bool { return m.Offset.Known })
	if counted < 0 {
		return []reading{{}}
	}
	first := t.mentions[counted]
	var readings []reading
	var places []uint64
	for _, o := range []offsetOrigin{first.origin, fromZero, fromStart, fromFileStart} {
		at := t.image.counting(o, first.Offset.Value)
		if o == anyOrigin || slices.Contains(places, at) || !t.image.spans(at) || first.Address.Known && !t.image.Movable && at != first.Address.Value {
			continue
		}
		r := reading{origin: o}
		if o == fromFileStart || first.origin != anyOrigin && len(readings) > 0 {
			r.cost = rareCost
		}
		readings, places = append(readings, r), append(places, at)
	}
	if len(readings) == 0 {
		return []reading{{origin: fromZero}}
	}
	return readings
}

// try places the mentions by a reading, and weighs the result.
func (t trial) try(r reading) (evidence, error) {
	if err := t.place(r); err != nil {
		return evidence{}, err
	}
	return t.weigh()
}

func (t trial) place(r reading) error {
	var biases []uint64
	if r.bias.Known {
		biases = append(biases, r.bias.Value)
	}
	for _, m := range t.mentions {
		if r.bias.Known || !t.saysWhere(m) {
			continue
		}
		at, err := t.placeOf(m, r.origin)
		if errors.Is(err, errAmbiguous) {
			continue
		} else if err != nil {
			return err
		}
		m.image, m.at = t.image, at
		// The kernel moves itself, although it is linked for one address.
		if bias := m.Address.Value - at; m.Address.Known && bias != 0 && bias != -t.image.Start && !t.image.Movable && !m.Size.Known {
			return errors.New("it can only be loaded at a fixed address, and the log has it elsewhere")
		} else if m.Address.Known && !slices.Contains(biases, bias) && !t.image.isUnlinked() && len(biases) < maxClusters {
			biases = append(biases, bias)
		}
	}
	if len(biases) == 0 && !t.image.Movable {
		biases = append(biases, 0)
	}
	for _, m := range t.mentions {
		for i := 0; i < len(biases) && m.image == nil && m.Address.Known; i++ {
			if at := m.Address.Value - biases[i]; t.image.spans(at) && (m.Address == m.logged || t.image.signsAddresses()) {
				m.image, m.at = t.image, at
			}
		}
		switch {
		case m.image == nil && t.named && !m.ModuleGuessed && m.Address.Known && r.bias.Known:
			return misfit{m.line, m.Address.Value - r.bias.Value, "is outside its code"}
		case m.image == nil && t.named && m.FromName.Known && !t.saysWhere(m) && t.image.lacks(m.Name):
			return fmt.Errorf("it has no %s, which line %d has", m.Name, m.line)
		case m.image != nil && m.Offset.Known && !t.named && m.at != m.Offset.Value && m.at-t.image.Start != m.Offset.Value:
			return misfit{m.line, m.at, "has another offset"}
		}
	}
	if !slices.ContainsFunc(t.mentions, func(m *mention) bool { return m.image != nil }) {
		return errOutside
	}
	return nil
}

// placeOf returns the address of a mention that says where it is.
func (t trial) placeOf(m *mention, o offsetOrigin) (uint64, error) {
	switch {
	case m.mapping != nil && t.named && !m.Offset.Known:
		return placeInMapping(m, t.image)
	case m.Offset.Known && (t.named || !m.Address.Known):
		return t.image.counting(o, m.Offset.Value), nil
	}
	return placeByName(m, t.image)
}

// placeInMapping finds the segment that a mapping shows.
func placeInMapping(m *mention, image *binary) (uint64, error) {
	mapping, start := m.mapping, m.mapping.Start.Value
	into, inFile := m.Address.Value-start, mapping.FileOffset
	for _, segment := range image.Segments {
		for _, page := range []uint64{4 << 10, 16 << 10, 64 << 10} {
			first, end := segment.Address&^(page-1), (segment.Address+segment.Size+page-1)&^(page-1)
			sameOffset := !inFile.Known || len(segment.Data) == 0 || inFile.Value == segment.FileOffset&^(page-1)
			if segment.Executable && end-first == mapping.Size && sameOffset && (image.Movable || first == start) {
				return first + into, nil
			}
		}
		// A mapping can be split, so its size counts for less than the bytes at the fault.
		if inSegment := inFile.Value + into - segment.FileOffset; m.code != nil && inFile.Known && inSegment < uint64(len(segment.Data)) {
			return segment.Address + inSegment, nil
		}
	}
	// A MAP file does not show that the headers share a segment with the code.
	if at := image.Start + into; image.Format == module.MAP && inFile.Value == 0 && (image.Movable || start == image.Start) && image.isCode(at) {
		if code := image.Segment(at); code != nil && code.Address+code.Size-image.Start <= mapping.Size {
			return at, nil
		}
	}
	return 0, fmt.Errorf("line %d has it with 0x%x bytes of code, which is not its size", m.line, mapping.Size)
}
