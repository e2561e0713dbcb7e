package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
)

func writeZip(path string, files fs.FS) error {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o644)
}

func writeTar(path string, files fs.FS) error {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		return err
	}
	return writeGzip(path, data.Bytes())
}

func writeGzip(path string, contents []byte) error {
	var data bytes.Buffer
	packer := gzip.NewWriter(&data)
	_, err := packer.Write(contents)
	if err := errors.Join(err, packer.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o644)
}
