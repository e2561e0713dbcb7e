// Package servers tests the commands against a real debuginfod and a symbol server, both on loopback.
package servers

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const source = "testdata/crash.c"

// startDebuginfod serves a folder, and returns its address once it has indexed some files' debug info.
func startDebuginfod(t *testing.T, dir string, files ...string) string {
	testbed.Need(t, "debuginfod")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().(*net.TCPAddr)
	server := exec.CommandContext(t.Context(), "debuginfod", "-F", "-d", ":memory:", "-p", fmt.Sprint(address.Port), dir)
	server.Env = []string{"HOME=" + t.TempDir(), "LD_PRELOAD=" + testbed.GCC.Build(t, "testdata/loopback.c", "-shared", "-fPIC")}
	listener.Close()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	url, deadline := "http://"+address.String(), time.Now().Add(2*time.Minute)
	for _, path := range files {
		file, err := elf.Parse(testbed.Read(t, path))
		if err != nil {
			t.Fatal(err)
		}
		for !has(fmt.Sprintf("%s/buildid/%x/debuginfo", url, file.BuildID())) {
			if time.Sleep(20 * time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("debuginfod does not serve %s", path)
			}
		}
	}
	return url
}

func has(url string) bool {
	response, err := http.Get(url)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// topFrames runs `core`, and describes the first two frames.
func topFrames(t *testing.T, dump string, env ...string) string {
	t.Helper()
	command := testbed.Backtrail(t, "core", "--json", dump)
	command.Env = env
	parsed := testbed.ParseJSON[report.Report](t, command.Output(t))
	var top []string
	for _, frame := range parsed.Threads[0].Frames[:min(2, len(parsed.Threads[0].Frames))] {
		top = append(top, fmt.Sprint(frame.Function, ":", frame.Line))
	}
	return strings.Join(top, " ")
}

func rightFrames(t *testing.T) string {
	return fmt.Sprint("store:", testbed.Line(t, "testdata/store.h", "store"), " main:", testbed.Line(t, source, "main"))
}

func TestDebuginfod(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "dwz")
	served := t.TempDir()
	program := testbed.GCC.Build(t, source, "-g")
	own := testbed.Write(t, filepath.Join(served, "a"), testbed.Read(t, program))
	other := testbed.Write(t, filepath.Join(served, "b"), testbed.Read(t, testbed.GCC.Build(t, source, "-g", "-no-pie")))
	shared := filepath.Join(served, "shared")
	testbed.Output(t, "dwz", "-m", shared, "-M", "/nowhere/shared.debug", own, other)
	testbed.Output(t, "strip", program)
	core := testbed.GCC.Core(t, program)
	servers := "DEBUGINFOD_URLS=" + startDebuginfod(t, served, own, shared)

	cache := "DEBUGINFOD_CACHE_PATH=" + t.TempDir()
	if got := topFrames(t, core, cache); strings.Contains(got, "store") {
		t.Errorf("without the server, the frames are %s", got)
	}
	if got := topFrames(t, core, servers, cache); got != rightFrames(t) {
		t.Errorf("with the stripped program, the frames are %s", got)
	}
	if err := os.Remove(program); err != nil {
		t.Fatal(err)
	}
	if got := topFrames(t, core, servers, cache); got != rightFrames(t) {
		t.Errorf("with no program, the frames are %s", got)
	}

	// elfutils finds our downloads in the cache, though its server has nothing.
	file, _ := elf.Parse(testbed.Read(t, own))
	empty := httptest.NewServer(http.NotFoundHandler())
	defer empty.Close()
	for _, kind := range []string{"debuginfo", "executable"} {
		testbed.Command{Args: []string{"debuginfod-find", kind, fmt.Sprintf("%x", file.BuildID())}, Env: []string{cache, "DEBUGINFOD_URLS=" + empty.URL}}.Output(t)
	}

	// A log needs no more than the build ID.
	command := testbed.Backtrail(t, "decode")
	command.Env = []string{servers, "DEBUGINFOD_CACHE_PATH=" + t.TempDir()}
	command.Stdin = fmt.Sprintf("#0 0x55d0c4a01234 (/gone/app+%#x) (BuildId: %x)\n", file.Entry, file.BuildID())
	if got := command.Output(t); !strings.Contains(got, "=> _start") {
		t.Errorf("the log is decoded as %s", got)
	}
}

func TestSymbolServer(t *testing.T) {
	t.Parallel()
	program := testbed.ClangX64.Build(t, source)
	dump := testbed.ClangX64.Dump(t, testbed.SmallDump, program)
	exe, served := testbed.Read(t, program), t.TempDir()
	file, err := pe.Parse(exe)
	if err != nil {
		t.Fatal(err)
	}
	exePath := fmt.Sprintf("crash.exe/%08X%x/crash.exe", file.Timestamp, file.Size)
	pdbPath := fmt.Sprintf("crash.pdb/%v/crash.pdb", file.CodeView().ID)
	testbed.Write(t, filepath.Join(served, exePath), exe)
	testbed.Write(t, filepath.Join(served, pdbPath), testbed.Read(t, strings.TrimSuffix(program, "exe")+"pdb"))
	if err := os.RemoveAll(filepath.Dir(program)); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer server.Close()
	store := t.TempDir()
	for _, setting := range []string{"srv*" + server.URL, "srv*" + store + "*" + server.URL, "srv*" + store} {
		if got := topFrames(t, dump, "_NT_SYMBOL_PATH="+setting); got != rightFrames(t) {
			t.Errorf("with %s, the frames are %s", setting, got)
		}
	}
	for _, path := range []string{exePath, pdbPath} {
		testbed.Read(t, filepath.Join(store, path))
	}
}
