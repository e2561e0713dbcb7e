package mapped

import (
	"io/fs"
	"syscall"
	"time"
)

// Changed returns when a file was last written, or given its name. No program can set that time.
func Changed(info fs.FileInfo) time.Time { return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()) }

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
