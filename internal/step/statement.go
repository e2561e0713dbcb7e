package step

import "github.com/backtrail/backtrail/internal/module"

// statement is a source line, in a function that may have been inlined.
type statement struct {
	file        string
	line, depth int
}

func statementAt(image *module.Image, address uint64) statement {
	chain := image.Symbols().Lookup(address, nil)
	if len(chain) == 0 {
		return statement{}
	}
	return statement{chain[0].File, chain[0].Line, len(chain)}
}

// holds reports whether an instruction is for the statement. A call's arguments may be on the lines below it.
func (s statement) holds(image *module.Image, address uint64) bool {
	return s.distanceTo(image, address) <= maxStatementLines
}

// distanceTo returns how many lines below the statement an instruction's is, or a great many.
func (s statement) distanceTo(image *module.Image, address uint64) uint {
	chain := image.Symbols().Lookup(address, nil)
	if len(chain) < s.depth || s.depth == 0 || chain[len(chain)-s.depth].File != s.file {
		return ^uint(0)
	}
	if line := chain[len(chain)-s.depth].Line; line != 0 {
		return uint(line - s.line)
	}
	return 0 // the compiler gave it no line
}
