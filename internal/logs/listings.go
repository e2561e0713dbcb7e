package logs

import (
	"strings"

	"github.com/backtrail/backtrail/internal/logs/facts"
	"github.com/backtrail/backtrail/internal/names"
)

// maxModuleSize is how far above a module's base an address may be taken for its own, if its end is not given.
const maxModuleSize = 1 << 30

// listings are a block's lists of modules: memory maps and the like.
type listings struct {
	all   [][]*facts.Module
	count int
	// sawFrame is set once there has been a frame, and isEnded if there has been one since the last module.
	sawFrame, isEnded bool
	// lead means that each list comes before its traces, and not after.
	lead bool
}

func (l *listings) add(m facts.Module) {
	if len(l.all) == 0 {
		l.lead = !l.sawFrame
	}
	if len(l.all) == 0 || l.isEnded {
		l.all, l.isEnded = append(l.all, nil), false
	}
	if (m.Start.Known || m.ID != nil) && l.count < maxHeldMentions {
		l.all[len(l.all)-1] = append(l.all[len(l.all)-1], &m)
		l.count++
	}
}

// interrupt ends the list in hand, because a frame has come.
func (l *listings) interrupt() { l.sawFrame, l.isEnded = true, true }

// describe completes a trace from the list that belongs to it.
func (l *listings) describe(t *trace) {
	if len(l.all) == 0 {
		return
	}
	i := min(t.listings, len(l.all)-1)
	if l.lead {
		i = max(t.listings-1, 0)
	}
	for _, m := range t.mentions {
		// An ID that is found by name alone may be another run's.
		m.completeFrom(l.all[i], l.lead || t.listings == i)
	}
}

func (m *mention) completeFrom(list []*facts.Module, byName bool) {
	var below *facts.Module
	isNamed := m.Module != "" && (m.Offset.Known || !m.ModuleGuessed)
	for _, listed := range list {
		into := m.Address.Value - listed.Start.Value
		isAbove := m.Address.Known && listed.Start.Known && into < maxModuleSize
		switch name := m.Module; {
		case isAbove && into < listed.Size && listed.IsCode:
			m.setMapping(listed)
			if m.standing > stray || m.role == returned {
				m.standing = sure
			}
			return
		case isAbove && into < listed.Size && !isNamed:
			m.setModule(listed)
			return
		case byName && (name == listed.Path || !strings.ContainsAny(name, `/\`) && (name == names.Base(listed.Path) || m.NameOrModule && m.Name == names.Base(listed.Path))) && listed.Path != "":
			if name == "" {
				m.takeNameForModule()
			}
			m.setModule(listed)
			return
		case isAbove && !listed.IsCode && !isNamed && (below == nil || listed.Start.Value > below.Start.Value):
			below = listed
		}
	}
	if below != nil && (!m.Offset.Known || m.Address.Value-m.Offset.Value == below.Start.Value) {
		m.setModule(below)
		m.ModuleGuessed = !m.Offset.Known
	}
}

func (m *mention) setMapping(mapping *facts.Module) {
	m.mapping, m.foreign = mapping, mapping.Path == ""
	m.Lead, m.Module, m.ModuleGuessed, m.NameOrModule = "", mapping.Path, false, m.NameOrModule && m.Name == names.Base(mapping.Path)
}

func (m *mention) setModule(listed *facts.Module) {
	m.Lead, m.Module, m.ModuleGuessed = "", listed.Path, false
	if m.ID == nil {
		m.ID = listed.ID
	}
	if !listed.IsCode {
		m.base = listed.Start
	}
}

// takeNameForModule settles that the word in "app+0x1d" or "in app" is a module's name.
func (m *mention) takeNameForModule() {
	if m.Module == "" {
		m.Module, m.ModuleGuessed = m.Name, m.standing < sure
	}
	if m.FromName.Known {
		m.Offset = m.FromName
	}
	m.Name, m.FromName, m.NameOrModule = "", facts.Maybe{}, false
}
