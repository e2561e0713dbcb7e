package symbols

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

// cached runs commands with a cache of their own, on a copy of glibc's debug file.
type cached struct {
	*testing.T
	dir, debug, questions, want string
}

func newCached(t *testing.T) *cached {
	libc := testbed.DebugFileUnder(t, "", "/lib/x86_64-linux-gnu/libc.so.6")
	c := &cached{T: t, dir: filepath.Join(t.TempDir(), "cache"), debug: testbed.Write(t, filepath.Join(t.TempDir(), "libc.debug"), testbed.Read(t, libc))}
	c.questions = testbed.AddressLines(testbed.RandomAddresses(t, libc, 2000))
	c.want = c.ask("off")
	return c
}

func (c *cached) run(cache string, args ...string) string {
	command := testbed.Backtrail(c, args...)
	command.Env, command.Stdin = []string{"BACKTRAIL_CACHE=" + cache}, c.questions
	result := command.Run(c)
	if result.Status != 0 || result.Stderr != "" {
		c.Errorf("%v: status %d\n%s", args, result.Status, result.Stderr)
	}
	return result.Stdout
}

func (c *cached) ask(cache string) string { return c.run(cache, "addr2line", "-afi", "-e", c.debug) }

func (c *cached) check(when string) {
	if c.ask(c.dir) != c.want {
		c.Errorf("the answers differ %s", when)
	}
}

// await returns the cache's files once it holds whole indexes, and only those, and the first passes a test.
func (c *cached) await(count int, sound func(data []byte) bool) []string {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		files, _ := filepath.Glob(filepath.Join(c.dir, "index", "*"))
		if len(files) == count && !slices.ContainsFunc(files, func(path string) bool { return filepath.Ext(path) != ".index" }) {
			if data, err := os.ReadFile(files[0]); err == nil && (sound == nil || sound(data)) {
				return files
			}
		}
	}
	c.Fatalf("the cache never came to hold %d sound indexes:\n%s", count, c.run(c.dir, "cache", "info"))
	return nil
}

func TestIndexIsBuiltUsedAndMended(t *testing.T) {
	t.Parallel()
	c := newCached(t)
	c.check("on the first run")
	path := c.await(1, nil)[0]
	c.check("with the index")
	whole := testbed.Read(t, path)
	if info := c.run(c.dir, "cache", "info"); !strings.Contains(info, c.debug) {
		t.Errorf("cache info does not name the debug file:\n%s", info)
	}
	flipped := slices.Clone(whole)
	for i := 0; i < len(flipped)/2; i += 50_000 {
		flipped[i] ^= 0x55
	}
	for name, damaged := range map[string][]byte{"torn": whole[:len(whole)/2], "flipped": flipped} {
		testbed.Write(t, path, damaged)
		c.check("with an index that is " + name)
		c.await(1, func(data []byte) bool { return !bytes.Equal(data, damaged) })
	}
	// A writer that was killed leaves its file, but not its lock. This is a new file, since the last writer may still have the index locked.
	testbed.Write(t, strings.TrimSuffix(path, "index")+"tmp", whole)
	testbed.Output(t, "rm", path)
	c.check("after a killed writer")
	c.await(1, nil)
	c.check("with the mended index")
}

func TestIndexAnswersAsDWARFDoes(t *testing.T) {
	for _, path := range testbed.RealDebugFiles(t) {
		if strings.Contains(path, "python") {
			continue
		}
		t.Setenv("BACKTRAIL_CACHE", "off")
		plain := open(t, path).Symbols()
		c := &cached{T: t, dir: t.TempDir()}
		c.run(c.dir, "cache", "build", path)
		t.Setenv("BACKTRAIL_CACHE", c.dir)
		indexed := open(t, path).Symbols()
		for _, address := range testbed.RandomAddresses(t, path, 5000) {
			// Some of these fall between functions.
			address += 8
			if got, want := indexed.Lookup(address, nil), plain.Lookup(address, nil); !slices.Equal(got, want) {
				t.Fatalf("%s at %#x: got %+v, want %+v", path, address, got, want)
			}
			if got, want := indexed.DWARF.FunctionAt(address).Name(), plain.DWARF.FunctionAt(address).Name(); got != want {
				t.Fatalf("%s at %#x: the entry is %s, want %s", path, address, got, want)
			}
		}
	}
}

func TestIndexOfAReplacedFileIsNotUsed(t *testing.T) {
	t.Parallel()
	c := newCached(t)
	testbed.Output(t, "objcopy", "--decompress-debug-sections", c.debug)
	var builders sync.WaitGroup
	for range 3 {
		builders.Go(func() { c.run(c.dir, "cache", "build", c.debug) })
	}
	builders.Wait()
	c.await(1, nil)
	// The size, the build ID, the inode and the time of modification all stay.
	before, _ := os.Stat(c.debug)
	testbed.Write(t, c.debug, bytes.ReplaceAll(testbed.Read(t, c.debug), []byte("malloc.c"), []byte("mallet.c")))
	if err := os.Chtimes(c.debug, time.Time{}, before.ModTime()); err != nil {
		t.Fatal(err)
	}
	c.want = strings.ReplaceAll(c.want, "malloc.c", "mallet.c")
	c.check("after the file changed")
	c.await(2, nil)
	keep := testbed.Write(t, filepath.Join(c.dir, "index", "notes.txt"), "not ours")
	c.run(c.dir, "cache", "clear")
	if left, _ := filepath.Glob(filepath.Join(c.dir, "*", "*")); !slices.Equal(left, []string{keep}) {
		t.Errorf("cache clear left %v", left)
	}
}

func TestCacheThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	c := newCached(t)
	if c.ask(filepath.Join(c.debug, "cache")) != c.want {
		t.Error("the answers differ with a cache that cannot be made")
	}
	// A limit on the size of files makes a write fail half-way, as a full disk does.
	limited := testbed.Command{
		Args: []string{"sh", "-c", `ulimit -f 1000; exec "$@"`, "sh", testbed.Binary(t), "cache", "build", c.debug},
		Env:  []string{"BACKTRAIL_CACHE=" + c.dir},
	}.Run(t)
	if left, _ := filepath.Glob(filepath.Join(c.dir, "*", "*")); len(left) > 0 || !strings.Contains(limited.Stderr, syscall.EFBIG.Error()) {
		t.Errorf("a failed write left %v, and said %q", left, limited.Stderr)
	}
}
