package download

import (
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/backtrail/backtrail/internal/mapped"
)

// folderOf returns the folder that a file:// address names, if a server is one.
func folderOf(server string) (string, bool) {
	address, err := url.Parse(server)
	if err != nil || address.Scheme != "file" || address.Host != "" && address.Host != "localhost" {
		return "", false
	}
	// On Windows the path is /C:/symbols.
	if withDrive := strings.TrimPrefix(address.Path, "/"); filepath.IsAbs(withDrive) {
		return withDrive, true
	}
	return address.Path, true
}

// copyFrom takes a file from a folder that is laid out as a server is.
func (c *Client) copyFrom(folder, server string, r *request) (string, error) {
	file, err := mapped.OpenRegular(filepath.Join(folder, filepath.Join(r.path...)))
	if errors.Is(err, fs.ErrNotExist) {
		return "", ErrNotFound
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	return c.store(file, server, r)
}
