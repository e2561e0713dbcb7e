package oom

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"
)

func TestOnlyAFreshKillInItsCgroupExplainsADeath(t *testing.T) {
	systems := map[string]struct{ groups, mount, counter string }{
		"version 2": {"0::/ci/job\n", "/ /sys/fs/cgroup rw - cgroup2 cgroup2 rw", "sys/fs/cgroup/ci/job/memory.events"},
		"a parent":  {"0::/ci/job\n", "/ /sys/fs/cgroup rw - cgroup2 cgroup2 rw", "sys/fs/cgroup/ci/memory.events"},
		"version 1": {"4:cpu,memory:/ci/job\n0::/\n", "/ /sys/fs/cgroup/memory rw - cgroup cgroup rw,cpu,memory", "sys/fs/cgroup/memory/ci/job/memory.oom_control"},
		"container": {"4:memory:/ci/job\n", "/ci/job /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory", "sys/fs/cgroup/memory/memory.oom_control"},
	}
	for name, s := range systems {
		t.Run(name, func(t *testing.T) {
			root := fstest.MapFS{
				"proc/self/cgroup": {Data: []byte(s.groups)}, "proc/7/cgroup": {Data: []byte(s.groups)},
				"proc/self/mountinfo": {Data: []byte("30 24 0:26 " + s.mount + "\n")},
			}
			set := func(everywhere, here int) {
				root[system] = &fstest.MapFile{Data: fmt.Appendf(nil, "pgfault 9\noom_kill %d\n", everywhere)}
				root[s.counter] = &fstest.MapFile{Data: fmt.Appendf(nil, "oom_kill_disable 0\noom_kill %d\n", here)}
			}
			set(5, 2)
			c := NewCounter(root)
			expect := func(when string, want bool) {
				if c.Killed(7) != want {
					t.Errorf("%s: Killed is %v", when, !want)
				}
			}
			age := func() {
				c.read = time.Time{}
				c.Tick()
			}
			expect("after old kills", false)
			set(6, 2)
			expect("after a kill elsewhere", false)
			set(7, 3)
			age()
			expect("after a kill here", true)
			expect("for a second death", false)
			set(8, 4)
			age()
			age()
			expect("long after a kill", false)
		})
	}
}
