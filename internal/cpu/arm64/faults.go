package arm64

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// missedLanding looks, just after an indirect branch, for an instruction that every CPU has and any program may run.
func missedLanding(code []byte, registers *cpu.Registers) bool {
	const branchType = 3 << 10
	if len(code) < 4 || registers.Value(pstate)&branchType == 0 {
		return false
	}
	name := text(code[:4], 0)
	return name != "" && !slices.ContainsFunc([]string{"udf", "mrs", "msr", "aes", "sha", "crc", "pmull"}, func(optional string) bool {
		return strings.HasPrefix(name, optional)
	})
}
