package trace

import (
	"fmt"
	"path"
	"strings"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// maxGapsNamed keeps the sentence readable.
const maxGapsNamed = 10

// WhyIncomplete words what a trace lacks, given why it ends early, if it does. It is empty for a whole trace.
func WhyIncomplete(cut string, gaps []tracefile.Gap) string {
	var parts []string
	if cut != "" {
		parts = append(parts, cut)
	}
	// The program and the recorder may both tell of one library, by different paths.
	seen := map[tracefile.Gap]bool{}
	for _, gap := range gaps {
		key := tracefile.Gap{Path: path.Base(gap.Path), Why: gap.Why}
		if !seen[key] && len(seen) < maxGapsNamed {
			who := gap.Path
			if gap.PID != 0 {
				who += fmt.Sprintf(" (process %d)", gap.PID)
			}
			parts = append(parts, who+" "+gap.Why)
		}
		seen[key] = true
	}
	if len(seen) > maxGapsNamed {
		parts = append(parts, fmt.Sprintf("and so for %d more", len(seen)-maxGapsNamed))
	}
	return strings.Join(parts, "; ")
}
