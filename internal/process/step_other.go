//go:build !linux

package process

import "errors"

// Follow has a guide stop and step the program.
func (c *Command) Follow(Guide) error { return errors.New("programs can be stepped on Linux only") }
