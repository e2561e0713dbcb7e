package logs

import (
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/logs/facts"
)

// This file judges how surely a mention is a frame, and of what kind, by the text alone.

// newMention judges a frame by its facts alone. here is the mapping that its line gives, if any.
func (b *block) newMention(frame facts.Frame, here *facts.Module) *mention {
	m := &mention{Frame: frame}
	hasOffset, hasModule := m.Offset.Known || m.FromName.Known, m.Module != "" && !m.ModuleGuessed
	isNumbered := m.Number != facts.Unnumbered
	switch {
	case m.Size.Known, hasModule && hasOffset && (isNumbered || m.Address.Known || isLoadable(m.Module) || facts.IsWindows(m.Module) || m.FromName.Known):
		m.standing = sure
	case hasModule && m.Address.Known && strings.Contains(m.After, "??"):
		m.standing = sure
	case hasOffset && (m.Offset.Known && m.Address.Known || m.Register != cpus.NoRegister || hasModule || startsLine(m)):
		m.standing = likely
	case hasModule && (isNumbered || strings.Contains(m.After, m.Module)), strings.Contains(m.Prefix, "unknown function"):
		m.standing = likely
	}
	switch {
	case m.Register == cpus.ReturnAddress:
		m.role = returned
	case b.isFaultingPC(m):
		m.role, m.repeatsPC = exact, true
	case m.Register == cpus.ProgramCounter && !isNumbered, hasOffset && !isNumbered && saysFaultIsAt(m.Before):
		m.role = exact
	}
	if m.Register != cpus.NoRegister && m.Address.Known && !hasOffset && !isNumbered {
		if mapping := b.faultMapping; mapping != nil && m.Address.Value-mapping.Start.Value < mapping.Size {
			m.setMapping(mapping)
			m.standing = sure
		} else if here != nil || strings.Contains(m.Before, "segfault at ") || strings.Contains(m.Before, "traps: ") {
			m.foreign, m.standing = true, sure
		} else if heading := b.heading(); tellsOfFault(heading) || strings.Contains(heading, " Comm: ") {
			m.standing = labelled
			if _, rest, ok := strings.Cut(heading, " Comm: "); ok && m.Module == "" {
				m.Module, _ = facts.Leading(rest, func(c byte) bool { return c > ' ' })
				m.ModuleGuessed = true
			}
		}
	}
	return m
}

// startsLine reports whether only a prefix, and no prose, comes before a mention.
func startsLine(m *mention) bool {
	before := strings.TrimRight(m.Prefix, " \t")
	_, word := facts.Trailing(before, facts.IsWord)
	return word == "" && !strings.HasSuffix(before, "=") || m.Number != facts.Unnumbered || word == "at" || word == "from" || word == "in"
}

// saysFaultIsAt recognises the likes of "access violation at".
func saysFaultIsAt(text string) bool {
	text = strings.ToLower(strings.TrimRight(text, " (:"))
	return (strings.HasSuffix(text, " at") || strings.HasSuffix(text, " in") || strings.HasSuffix(text, "address")) &&
		facts.ContainsAny(text, "exception", "violation", "fault", "crash")
}

// isFaultingPC reports whether a frame is at the pc that the log gave by itself.
func (b *block) isFaultingPC(m *mention) bool {
	pc := b.faultingPC
	return pc != nil && pc.role == exact && (m.Address.Known && m.Address == pc.Address || m.FromName.Known && m.FromName == pc.FromName && m.Name == pc.Name)
}
