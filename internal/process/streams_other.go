//go:build !linux

package process

import "os"

func writeAll(file *os.File, data []byte) error {
	_, err := file.Write(data)
	return err
}

func enlarge(*os.File, int) {}

// GiveUpDescriptors does nothing but on Linux.
func GiveUpDescriptors() {}

// Interrupt does nothing but on Linux.
func Interrupt() {}
