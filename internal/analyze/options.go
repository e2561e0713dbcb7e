package analyze

import "github.com/backtrail/backtrail/internal/source"

// Options say how much a report holds. The fields of backtrail.Options that have the same names document them.
type Options struct {
	SourceMap []source.Move

	Locals, Anatomy, Page bool
	Print                 []string
	Thread                string
	Frame                 *int
	CrashedThreadOnly     bool
}
