package mapped

import (
	"os"
	"time"
)

// Version tells a file from whatever is later written, or moved, to its path.
type Version struct {
	inode                   uint64
	size, modified, changed int64
}

// VersionAt returns the version of the file at a path.
func VersionAt(path string) (Version, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Version{}, err
	}
	return Version{inode(info), info.Size(), info.ModTime().UnixNano(), Changed(info).UnixNano()}, nil
}

// IsAt reports whether a path still leads to this version.
func (v Version) IsAt(path string) bool {
	now, err := VersionAt(path)
	return err == nil && now == v
}

// Time returns when the file came to be as it is.
func (v Version) Time() time.Time { return time.Unix(0, v.changed) }
