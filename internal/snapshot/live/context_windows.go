package live

import (
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/snapshot"
)

func windowsContext() snapshot.Context {
	v := windows.RtlGetVersion()
	return snapshot.Context{Time: time.Now(), Release: fmt.Sprintf("Windows %d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber)}
}

// fileVersion returns the version in a file's resources, or nothing.
func fileVersion(path string) string {
	size, err := windows.GetFileVersionInfoSize(path, nil)
	if err != nil || size == 0 {
		return ""
	}
	block := unsafe.Pointer(&make([]byte, size)[0])
	var info *windows.VS_FIXEDFILEINFO
	if windows.GetFileVersionInfo(path, 0, size, block) != nil || windows.VerQueryValue(block, `\`, unsafe.Pointer(&info), &size) != nil || size == 0 {
		return ""
	}
	return pe.Version(info.FileVersionMS, info.FileVersionLS)
}
