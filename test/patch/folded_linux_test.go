package patch_test

import (
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestAFoldedFunctionIsNamedByItsCaller(t *testing.T) {
	t.Parallel()
	program := testbed.Clang.Build(t, "testdata/folded.cpp", "-g", "-O2", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all")
	r := recordAlike(t, testbed.GCC, nil, program)
	r.expect(t, "main(shop::count_of(int volatile*) shop::age_of(int volatile*) shop::count_of or shop::age_of)")
	mustSay(t, backtrail(t, "trace", "replay", r.path).Output(t), "shop::count_of or shop::age_of")
}
