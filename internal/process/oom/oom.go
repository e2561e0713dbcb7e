// Package oom tells whether Linux's out-of-memory killer ended a process, by the count of
// its kills that each cgroup keeps. See the kernel's Documentation/admin-guide/cgroup-v2.rst.
package oom

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// period is how often the counts are read. A kill is forgotten after two, by when even a large process has ended.
const period = 10 * time.Second

// system is the file that counts the kills in every cgroup.
const system = "proc/vmstat"

// Counter knows how many kills are too old, or accounted for, to explain a death.
type Counter struct {
	root fs.FS
	// old and recent hold the counts by file, as of the last two readings.
	old, recent map[string]int
	read        time.Time
}

// NewCounter starts from the present counts. root is that of the file system.
func NewCounter(root fs.FS) *Counter {
	c := &Counter{root: root, recent: map[string]int{system: 0}}
	// Our own cgroup's count is zero unless the system's is not, so it is seldom looked for.
	if c.count(system) > 0 {
		c.recent[c.fileOf("self")] = 0
	}
	c.Tick()
	c.old = maps.Clone(c.recent)
	return c
}

// Tick reads the counts if that is due, and returns how soon it must be called again.
func (c *Counter) Tick() time.Duration {
	if time.Since(c.read) >= period {
		c.old, c.read = maps.Clone(c.recent), time.Now()
		for file := range c.recent {
			c.recent[file] = c.count(file)
		}
	}
	return period - time.Since(c.read)
}

// Killed reports whether a fresh kill in its cgroup explains the death of a process, which must not
// have been reaped yet. That kill then explains no other.
func (c *Counter) Killed(pid int) bool {
	if c.count(system) <= c.old[system] {
		return false
	}
	file := c.fileOf(strconv.Itoa(pid))
	if c.count(file) <= c.old[file] {
		return false
	}
	for _, counted := range []string{system, file} {
		c.old[counted]++
		c.recent[counted] = max(c.recent[counted], c.old[counted])
	}
	return true
}

func (c *Counter) text(file string) string {
	text, _ := fs.ReadFile(c.root, file)
	return string(text)
}

func (c *Counter) count(file string) int {
	_, rest, _ := strings.Cut("\n"+c.text(file), "\noom_kill ")
	number, _, _ := strings.Cut(rest, "\n")
	count, _ := strconv.Atoi(number)
	return count
}

// fileOf returns the file that counts the kills in a process's cgroup, or nothing.
func (c *Counter) fileOf(pid string) string {
	groups := map[string]string{}
	for line := range strings.Lines(c.text("proc/" + pid + "/cgroup")) {
		if parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(parts) == 3 {
			for controller := range strings.SplitSeq(parts[1], ",") {
				groups[controller] = parts[2]
			}
		}
	}
	if group, isVersion1 := groups["memory"]; isVersion1 {
		return c.find(group, "memory.oom_control", "cgroup", "memory")
	}
	return c.find(groups[""], "memory.events", "cgroup2", "")
}

// find looks for a file in a group and then in its parents, since not every group has its memory controlled.
func (c *Counter) find(group, name, fileSystem, option string) string {
	for line := range strings.Lines(c.text("proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, source := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(source) < 3 || source[0] != fileSystem || option != "" && !slices.Contains(strings.Split(source[2], ","), option) {
			continue
		}
		// A container may have only its own part of the tree mounted.
		below, isMounted := strings.CutPrefix(group+"/", strings.TrimSuffix(mount[3], "/")+"/")
		for below = path.Clean(below); isMounted; below = path.Dir(below) {
			if file := path.Join(mount[4], below, name)[1:]; c.text(file) != "" {
				return file
			}
			isMounted = below != path.Dir(below)
		}
	}
	return ""
}
