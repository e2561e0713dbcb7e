package download

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const contents = "the right file"

func isRight(path string) error {
	data, err := os.ReadFile(path)
	if err == nil && string(data) != contents {
		return errors.New("it is another file")
	}
	return err
}

// server is on loopback, and notes what it is asked for.
type server struct {
	*httptest.Server
	mu    sync.Mutex
	asked []string
}

func serve(t *testing.T, answer http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.asked = append(s.asked, r.URL.RequestURI())
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) check(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.asked, want) {
		t.Errorf("the server was asked for %q, want %q", s.asked, want)
	}
}

func sending(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

// isolate gives the test a home of its own, and returns it.
func isolate(t *testing.T) string {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "DEBUGINFOD_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	t.Setenv("BACKTRAIL_CACHE", "")
	return home
}

func filesIn(dir string) (files []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func fetchDebuginfo(t *testing.T) (string, error) {
	client := NewClient(nil)
	t.Cleanup(func() { client.Close() })
	return client.Debuginfod(t.Context(), Debuginfo, []byte{0x9f, 0x3c}, "app", isRight)
}

const debuginfoPath = "/buildid/9f3c/debuginfo"

func TestDebuginfodTriesEachServerAndKeepsTheFile(t *testing.T) {
	home := isolate(t)
	lacking, lying, good := serve(t, http.NotFound), serve(t, sending("<html>sign in</html>")), serve(t, sending(contents))
	t.Setenv("DEBUGINFOD_URLS", "ima:ignore "+lacking.URL+"  "+lying.URL+" "+good.URL+"/base/")
	for range 2 {
		if path, err := fetchDebuginfo(t); err != nil || path != filepath.Join(home, "debuginfod_client/9f3c/debuginfo") || isRight(path) != nil {
			t.Fatalf("%q, %v", path, err)
		}
	}
	good.check(t, "/base"+debuginfoPath)
	if files := filesIn(home); len(files) != 1 {
		t.Errorf("the cache holds %q", files)
	}
}

func TestMissIsRememberedForAWhile(t *testing.T) {
	home := isolate(t)
	lacking := serve(t, http.NotFound)
	t.Setenv("DEBUGINFOD_URLS", lacking.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", home)
	for i := range 4 {
		if _, err := fetchDebuginfo(t); !errors.Is(err, ErrNotFound) {
			t.Fatal(err)
		}
		if old := time.Now().Add(-time.Hour); i == 1 && os.Chtimes(filepath.Join(home, "9f3c/debuginfo"), old, old) != nil {
			t.Fatal("there is no record of the miss")
		}
	}
	lacking.check(t, debuginfoPath, debuginfoPath)
}

func TestFailedDownloadLeavesNothing(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"wrong file": sending("another build"),
		"503":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99")
			fmt.Fprint(w, contents)
		},
		"larger than the limit": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 4096))
			}
		},
		"without end": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) },
		"timed out after 1s": func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
	} {
		t.Run(want, func(t *testing.T) {
			home := isolate(t)
			t.Setenv("DEBUGINFOD_URLS", strings.Replace(serve(t, answer).URL, "//", "//ann:secret@", 1))
			t.Setenv("DEBUGINFOD_MAXSIZE", "10000")
			if strings.HasPrefix(want, "timed") {
				t.Setenv("DEBUGINFOD_TIMEOUT", "1")
			}
			if _, err := fetchDebuginfo(t); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("the error is %v", err)
			}
			if files := filesIn(home); files != nil {
				t.Errorf("the cache holds %q", files)
			}
		})
	}
}

func TestDamagedCacheIsReplaced(t *testing.T) {
	home := isolate(t)
	t.Setenv("DEBUGINFOD_URLS", serve(t, sending(contents)).URL)
	path, _ := fetchDebuginfo(t)
	if err := os.WriteFile(path, []byte(contents[:4]), 0o600); err != nil {
		t.Fatal(err)
	}
	if again, err := fetchDebuginfo(t); err != nil || again != path || isRight(path) != nil {
		t.Errorf("%q, %v", again, err)
	}
	// A cache that cannot be made does not stop the download.
	t.Setenv("DEBUGINFOD_CACHE_PATH", filepath.Join(path, "cache"))
	if other, err := fetchDebuginfo(t); err != nil || strings.HasPrefix(other, home) || isRight(other) != nil {
		t.Errorf("%q, %v", other, err)
	}
}

func TestHeadersStayWithTheirServer(t *testing.T) {
	headers := filepath.Join(isolate(t), "headers")
	if err := os.WriteFile(headers, []byte("X-Token: 123\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	storage := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, contents+r.Header.Get("X-Token")) })
	front := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, storage.URL+"/"+r.Header.Get("X-Token"), http.StatusFound)
	})
	t.Setenv("DEBUGINFOD_URLS", front.URL)
	t.Setenv("DEBUGINFOD_HEADERS_FILE", headers)
	if _, err := fetchDebuginfo(t); err != nil {
		t.Error(err)
	}
	storage.check(t, "/123")
}

func TestSymbolPathSyntax(t *testing.T) {
	const url = "https://symbols.example/s"
	for setting, want := range map[string][]source{
		"srv*/store*" + url:                   {{[]string{"/store"}, []string{url}, "/store"}},
		"SRV**" + url:                         {{nil, []string{url}, ""}},
		`srv*C:\symbols*` + url:               {{nil, []string{url}, ""}},
		"symsrv*symsrv.dll*/near*/far*" + url: {{[]string{"/near", "/far"}, []string{url}, "/near"}},
		"/pdbs; cache*/store;srv*" + url: {
			{[]string{"/pdbs"}, nil, "/pdbs"}, {[]string{"/store"}, nil, "/store"}, {nil, []string{url}, "/store"},
		},
	} {
		if diff := cmp.Diff(want, parseSymbolPath(setting), cmp.AllowUnexported(source{})); diff != "" {
			t.Errorf("%s:\n%s", setting, diff)
		}
	}
}

func TestNameFromADumpStaysInTheStore(t *testing.T) {
	home := isolate(t)
	store := serve(t, sending(contents))
	t.Setenv("_NT_SYMBOL_PATH", "srv*"+filepath.Join(home, "a/b/store")+"*"+store.URL+"/s")
	for _, name := range []string{`C:\build\..\..\app.pdb`, "../../app.pdb", "a %2e#.pdb", "..", `x\..`, ".", "", "C:app.pdb", "a?b", "a\x00b", "a/"} {
		_, _ = NewClient(nil).SymbolStore(t.Context(), name, "9F3C1", isRight)
	}
	store.check(t, "/s/app.pdb/9F3C1/app.pdb", "/s/a%20%252e%23.pdb/9F3C1/a%20%252e%23.pdb")
	if files := filesIn(home); !slices.Equal(files, []string{"a/b/store/a %2e#.pdb/9F3C1/a %2e#.pdb", "a/b/store/app.pdb/9F3C1/app.pdb"}) {
		t.Errorf("the files are %q", files)
	}
	if path, err := NewClient(nil).SymbolStore(t.Context(), "APP.PDB", "9f3c1", isRight); err != nil || filepath.Base(path) != "app.pdb" {
		t.Errorf("in another letter case: %q, %v", path, err)
	}
}

func TestSymbolServerMissLeavesTheStoreEmpty(t *testing.T) {
	isolate(t)
	store, lacking := t.TempDir(), serve(t, http.NotFound)
	t.Setenv("_NT_SYMBOL_PATH", "srv*"+store+"*"+lacking.URL)
	for range 2 {
		if _, err := NewClient(nil).SymbolStore(t.Context(), "app.pdb", "9F3C1", isRight); !errors.Is(err, ErrNotFound) {
			t.Fatal(err)
		}
	}
	if lacking.check(t, "/app.pdb/9F3C1/app.pdb"); filesIn(store) != nil {
		t.Errorf("the store holds %q", filesIn(store))
	}
}
