// Package cache says where backtrail keeps what it can make again.
package cache

import (
	"os"
	"path/filepath"
)

// Root returns the cache's folder, which may not exist yet, or "" if there is to be none.
func Root() string {
	root := os.Getenv("BACKTRAIL_CACHE")
	switch root {
	case "off":
		return ""
	case "":
		home, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		root = filepath.Join(home, "backtrail")
	}
	root, _ = filepath.Abs(root)
	return root
}

// Dir returns a private folder in the cache, or "" if there is no cache or the folder cannot be made.
func Dir(name string) string {
	root := Root()
	if root == "" || os.MkdirAll(filepath.Join(root, name), 0o700) != nil {
		return ""
	}
	return filepath.Join(root, name)
}
