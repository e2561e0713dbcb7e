package download

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestPassingFailuresAreRetried(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		fail            http.HandlerFunc
		limit           string
		failures, asked int
	}{
		"hangs up twice":      {hangUp, "", 2, 3},
		"hangs up thrice":     {hangUp, "", 3, 3},
		"with a higher limit": {hangUp, "4", 4, 5},
		"with no retries":     {hangUp, "0", 1, 1},
		"is busy":             {status(http.StatusServiceUnavailable), "", 1, 2},
		"forbids it":          {status(http.StatusForbidden), "", 1, 1},
		"sends another file":  {sending("another"), "", 1, 1},
		"breaks off":          {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }, "", 1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			var asked atomic.Int32
			flaky := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if int(asked.Add(1)) <= c.failures {
					c.fail(w, r)
				} else {
					fmt.Fprint(w, contents)
				}
			})
			lacking := serve(t, http.NotFound)
			t.Setenv("DEBUGINFOD_URLS", flaky.URL+" "+lacking.URL)
			t.Setenv("DEBUGINFOD_RETRY_LIMIT", c.limit)
			if _, err := fetchDebuginfo(t); (err == nil) != (c.asked > c.failures) || errors.Is(err, ErrNotFound) {
				t.Errorf("the error is %v", err)
			}
			flaky.check(t, slices.Repeat([]string{debuginfoPath}, c.asked)...)
			lacking.check(t, debuginfoPath)
		})
	}
}

func TestFolderAsServer(t *testing.T) {
	isolate(t)
	empty, mirror := t.TempDir(), filepath.Join(t.TempDir(), "a mirror")
	write(t, mirror+debuginfoPath, contents)
	address := "file://" + strings.ReplaceAll(mirror, " ", "%20")
	redirecting := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, address+debuginfoPath, http.StatusFound)
	})
	t.Setenv("DEBUGINFOD_URLS", redirecting.URL)
	if _, err := fetchDebuginfo(t); err == nil {
		t.Error("a server's redirect led to a local file")
	}
	t.Setenv("DEBUGINFOD_URLS", "file://"+empty+" "+address+"/")
	if path, err := fetchDebuginfo(t); err != nil || isRight(path) != nil {
		t.Errorf("%q, %v", path, err)
	}
}

func TestCommentsInTheHeadersFile(t *testing.T) {
	headers := filepath.Join(isolate(t), "headers")
	write(t, headers, "# expires: soon\n#X-Token: old\n\nsee https://example.org\nX-Token: new\n")
	t.Setenv("DEBUGINFOD_HEADERS_FILE", headers)
	t.Setenv("DEBUGINFOD_URLS", serve(t, func(w http.ResponseWriter, r *http.Request) {
		if len(r.Header.Values("#X-Token")) == 0 && r.Header.Get("X-Token") == "new" {
			fmt.Fprint(w, contents)
		}
	}).URL)
	if _, err := fetchDebuginfo(t); err != nil {
		t.Error(err)
	}
	if endless := readHeaders("/dev/zero"); len(endless) > 0 {
		t.Errorf("the headers are %v", endless)
	}
}

func TestUncheckedSignatureStaysOutOfTheSharedCache(t *testing.T) {
	for setting, want := range map[string]string{
		"ima:enforcing %s ima:ignore": "backtrail/symbols/debuginfod/9f3c/debuginfo",
		"ima:enforcing ima:typo %s":   "backtrail/symbols/debuginfod/9f3c/debuginfo",
		"ima:enforcing ima:ignore %s": "debuginfod_client/9f3c/debuginfo",
	} {
		home, good := isolate(t), serve(t, sending(contents))
		t.Setenv("DEBUGINFOD_URLS", fmt.Sprintf(setting, good.URL))
		for range 2 {
			if _, err := fetchDebuginfo(t); err != nil || !slices.Equal(filesIn(home), []string{want}) {
				t.Errorf("%s: the files are %q; %v", setting, filesIn(home), err)
			}
		}
		good.check(t, debuginfoPath)
	}
}
