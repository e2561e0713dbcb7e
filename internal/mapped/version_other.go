//go:build !linux

package mapped

import (
	"io/fs"
	"time"
)

// Changed returns when a file was last written.
func Changed(info fs.FileInfo) time.Time { return info.ModTime() }

func inode(fs.FileInfo) uint64 { return 0 }
