package locate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/testbed"
)

// build returns a library with one function, whose name is its build ID too.
func build(t *testing.T, name string, flags ...string) []byte {
	t.Helper()
	source := testbed.Write(t, filepath.Join(t.TempDir(), "part.c"), "int "+name+"(void) { return 1; }")
	flags = append([]string{"-g", "-shared", "-nostdlib", fmt.Sprintf("-Wl,--build-id=0x%x", name)}, flags...)
	return testbed.Read(t, testbed.GCC.Build(t, source, flags...))
}

// split returns a stripped file that links to app.debug, and that debug file.
func split(t *testing.T, full []byte) (stripped, debug []byte) {
	t.Helper()
	dir := filepath.Dir(testbed.Write(t, filepath.Join(t.TempDir(), "app"), full))
	testbed.Command{Dir: dir, Args: []string{"sh", "-c", "objcopy --only-keep-debug app app.debug && objcopy -S --add-gnu-debuglink=app.debug app"}}.Output(t)
	return testbed.Read(t, filepath.Join(dir, "app")), testbed.Read(t, filepath.Join(dir, "app.debug"))
}

type files = map[string][]byte

// finderIn makes a folder of files the current one.
func finderIn(t *testing.T, tree files, options Options) *Finder {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("DEBUGINFOD_URLS", "")
	for path, data := range tree {
		testbed.Write(t, path, data)
	}
	finder, err := NewFinder(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { finder.Close() })
	return finder
}

func open(t *testing.T, finder *Finder, path string) *module.Image {
	t.Helper()
	image, err := finder.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func TestFindTakesTheFirstPlaceWithTheRightBuild(t *testing.T) {
	right, wrong := build(t, "right"), build(t, "wrong")
	_, debug := split(t, right)
	folder := Options{SymbolDirs: []string{"symbols"}}
	for _, c := range []struct {
		tree    files
		options Options
		want    string
	}{
		{files{"bin/app": right, "near/app": right}, Options{}, "bin/app"},
		{files{"bin/app": wrong, "near/app": right}, Options{}, "near/app"},
		{files{"bin/app": right, "renamed": right}, Options{Files: []string{"renamed"}}, "renamed"},
		{files{"bin/app": right, "other/app": wrong}, Options{Files: []string{"other/app"}}, "bin/app"},
		{files{"bin/app": right, "symbols/v1/app": wrong, "symbols/v2/app": right}, folder, "symbols/v2/app"},
		{files{"symbols/app": debug, "symbols/renamed": right}, folder, "symbols/renamed"},
		{files{"symbols/app.debug": debug}, folder, "symbols/app.debug"},
		{files{"root/bin/app": right, "bin/app": right}, Options{Sysroot: "root"}, "root/bin/app"},
		{files{"bin/app": wrong}, Options{}, "bin/app is not the build that ran"},
		{files{"bin/app": []byte("#!/bin/sh")}, Options{}, "bin/app is not a program"},
		{nil, Options{}, "bin/app was not found"},
	} {
		image, err := finderIn(t, c.tree, c.options).Find(Want{Path: "bin/app", ID: []byte("right"), Near: []string{"near"}})
		if refuses := strings.Contains(c.want, " "); refuses != (err != nil) || refuses && !strings.HasPrefix(err.Error(), c.want) || !refuses && image.Path != c.want {
			t.Errorf("want %s: %+v, %v", c.want, image, err)
		}
	}
}

func TestDebugFileIsProved(t *testing.T) {
	for _, id := range [][]string{nil, {"-Wl,--build-id=none"}} {
		stripped, right := split(t, build(t, "right", id...))
		_, wrong := split(t, build(t, "wrong", id...))
		for want, tree := range map[string]files{
			"app.debug":           {"app.debug": right},
			".debug/app.debug":    {"app.debug": wrong, ".debug/app.debug": right},
			"symbols/a/app.debug": {"symbols/a/app.debug": right},
			"":                    {"app.debug": wrong},
		} {
			tree["app"], tree["symbols/empty"] = stripped, nil
			finder := finderIn(t, tree, Options{SymbolDirs: []string{"symbols"}})
			found, refusal := finder.DebugFile(open(t, finder, "app"))
			if want == "" && (found != nil || refusal == nil) || want != "" && (found == nil || found.Path != want) {
				t.Errorf("%v: want %q: %+v, %v", id, want, found, refusal)
			}
		}
	}
}

func TestLinksStayInTheSysroot(t *testing.T) {
	finder := finderIn(t, files{"root/usr/lib/real": nil}, Options{Sysroot: "root"})
	if err := errors.Join(os.Symlink("/usr/lib", "root/lib"), os.Symlink("../../../../etc", "root/usr/lib/up"), os.Symlink("loop", "root/loop")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/lib/real": "root/usr/lib/real", "/lib/up/passwd": "root/etc/passwd", "/../x": "root/x", "/loop": ""} {
		if got := finder.rooted(path); got != want {
			t.Errorf("%s is at %q, want %q", path, got, want)
		}
	}
}

func TestWindowsPathInAnyCase(t *testing.T) {
	finder := finderIn(t, files{"c/Windows/SysWOW64/NTDLL.dll": nil}, Options{Sysroot: "c"})
	if got := finder.onWindowsTarget(`C:\WINDOWS\System32\ntdll.dll`); len(got) != 1 || got[0] != "c/Windows/SysWOW64/NTDLL.dll" {
		t.Errorf("it is at %q", got)
	}
}

func replace(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.Rename(testbed.Write(t, path+".new", data), path); err != nil {
		t.Fatal(err)
	}
}

func TestRebuiltFileIsReleasedAfterItsLastUser(t *testing.T) {
	bravo := build(t, "bravo")
	finder := finderIn(t, files{"app": build(t, "alpha")}, Options{Files: []string{"app"}})
	first, second := finder.Hold(), finder.Hold()
	old := open(t, finder, "app")
	if open(t, finder, "./app") != old || finder.Stale() {
		t.Error("an unchanged file was opened again")
	}
	replace(t, "app", bravo)
	if id := finder.Given()[0].ID; string(id) != "bravo" {
		t.Errorf("after the rebuild the ID is %q", id)
	}
	first()
	if len(old.Symbols().Named("alpha")) == 0 || !finder.Stale() {
		t.Error("the old build went while it was held")
	}
	if second(); finder.Stale() || len(finder.loaded) > 0 {
		t.Error("the old build stays open")
	}
}

func TestTrimKeepsOnlyWhatIsUsedAgain(t *testing.T) {
	program := build(t, "alpha")
	finder := finderIn(t, files{"a": program, "b": program}, Options{})
	for i, step := range []struct {
		path string
		kept int
	}{{"a", 0}, {"a", 1}, {"a", 1}, {"b", 0}, {"b", 1}} {
		open(t, finder, step.path)
		if finder.Trim(); len(finder.loaded) != step.kept {
			t.Errorf("after step %d, %d files are open", i, len(finder.loaded))
		}
	}
}
