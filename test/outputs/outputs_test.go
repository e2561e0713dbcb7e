// Package outputs tests that commands destroy nothing, and leave nothing behind.
package outputs

import (
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestScripts(t *testing.T) { testbed.Scripts(t) }
