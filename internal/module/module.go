package module

import "sync"

// Module is an image as one process loaded it.
type Module struct {
	// Path is the name that the process knew it by.
	Path string
	// ID is the build ID that the process's memory or the dump shows.
	ID []byte
	// Version is the one in a Windows module's resources, if that is known.
	Version string
	// Base and End bound its addresses in the process.
	Base, End uint64
	// Bias is what to subtract from an address in the process to get the image's own.
	Bias uint64
	// Main marks the program itself.
	Main bool
	// Load finds the image. With an error it may still return what can be trusted.
	Load func() (*Image, error)

	once    sync.Once
	image   *Image
	problem error
}

// Image returns the module's image: an empty one if no matching file was found.
func (m *Module) Image() *Image {
	m.once.Do(func() {
		m.image = &Image{}
		image, err := m.Load()
		if m.problem = err; image != nil {
			m.image = image
		}
	})
	return m.image
}

// Problem says why the module's file was not used, and what to do about it.
func (m *Module) Problem() error {
	m.Image()
	return m.problem
}
