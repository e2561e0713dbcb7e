package apport

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

const preamble = "ProblemType: Crash\nDate: Fri Jan  1 02:34:41 2027\nProcMaps:\n CoreDump: base64\n Date: never\nCoreDump: base64"

func reportOf(lines ...[]byte) string {
	text := preamble
	for _, line := range lines {
		text += "\n " + base64.StdEncoding.EncodeToString(line)
	}
	return text + "\n"
}

func coreOf(text string) ([]byte, error) {
	report, err := Read(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(report.Core)
}

func TestLinesOfAnyLength(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	var lines [][]byte
	for _, size := range []int{19, 1, 2, 3, pieceSize/4*3 - 3, pieceSize/4*3 - 1, pieceSize / 4 * 3, pieceSize/4*3 + 1, 3 * pieceSize, 8} {
		line := make([]byte, size)
		_, _ = random.Read(line)
		lines = append(lines, line)
	}
	text, want := reportOf(lines...), bytes.Join(lines, nil)
	for _, whole := range []string{text, text + "Other: base64\n AAAA\n", strings.ReplaceAll(text, "\n", "\r\n")} {
		if core, err := coreOf(whole); err != nil || !bytes.Equal(core, want) {
			t.Errorf("%d of %d bytes, %v", len(core), len(want), err)
		}
	}
	for cut := len(preamble) + 1; cut < len(preamble)+60; cut++ {
		if core, err := coreOf(text[:cut]); err != nil || !bytes.HasPrefix(want, core) {
			t.Errorf("cut at %d: %x, %v", cut, core, err)
		}
	}
	if report, _ := Read(strings.NewReader(text)); !report.Date.Equal(time.Date(2027, 1, 1, 2, 34, 41, 0, time.Local)) {
		t.Errorf("the date is %v", report.Date)
	}
}

func TestRefusals(t *testing.T) {
	if _, err := coreOf("ProblemType: Crash\nTraceback:\n CoreDump: base64\n"); !errors.Is(err, errNoCore) {
		t.Errorf("without a core: %v", err)
	}
	if _, err := coreOf(preamble + "\n AA?A\n"); err == nil {
		t.Error("damage went unnoticed")
	}
	if _, err := Read(rand.NewChaCha8([32]byte{})); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("without an end: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(reportOf([]byte("one"), []byte("four")))
	f.Fuzz(func(t *testing.T, text string) {
		if core, _ := coreOf(text); len(core) > len(text) {
			t.Errorf("%d bytes came of %d", len(core), len(text))
		}
	})
}
