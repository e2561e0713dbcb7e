package backtrail_test

import (
	"fmt"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/testbed"
)

func TestAProgramForTheFirstReleaseRunsFromOutsideTheCheckout(t *testing.T) {
	testbed.Long(t)
	const want = `null-dereference write complete context dwarf store 23 0x8 true false
entry 0x0 21 true true
true true true true
1 null-dereference missing
store
main return
`
	inputs, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	testbed.Write(t, filepath.Join(folder, "main.go"), testbed.Read(t, testbed.Root("testdata", "release-0.1", "main.go")))
	testbed.Write(t, filepath.Join(folder, "go.mod"), "module example.org/outside\n\ngo 1.26.0\n")
	testbed.Write(t, filepath.Join(folder, "go.work"), fmt.Sprintf("go 1.26.0\n\nuse .\nuse %q\n", testbed.Root()))
	args := []string{"go", "run", ".", filepath.Join(inputs, "server.dmp"), filepath.Join(inputs, "addmul.trace")}
	if result := (testbed.Command{Args: args, Dir: folder, Env: []string{"CGO_ENABLED=0"}}).Run(t); result.Stdout != want || result.Stderr != "" {
		t.Errorf("got %+v", result)
	}
}

// Whatever a caller can reach has a name that the caller can write, and no field of it is behind an embedded pointer.
func TestEveryReachableTypeIsPublic(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		if seen[typ] {
			return
		}
		seen[typ] = true
		if path := typ.PkgPath(); strings.Contains(path, "/internal/") || path != "" && !token.IsExported(typ.Name()) {
			t.Errorf("%v cannot be named", typ)
		} else if path != "" && !strings.Contains(path, "backtrail") && typ.Kind() != reflect.Func {
			return
		}
		for method := range reflect.PointerTo(typ).Methods() {
			visit(method.Type)
		}
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(typ.Elem())
		case reflect.Func:
			for in := range typ.Ins() {
				visit(in)
			}
			for out := range typ.Outs() {
				visit(out)
			}
		case reflect.Struct:
			for field := range typ.Fields() {
				if field.Anonymous && field.Type.Kind() == reflect.Pointer {
					t.Errorf("%v embeds %v", typ, field.Type)
				}
				if field.IsExported() {
					visit(field.Type)
				}
			}
		}
	}
	if visit(reflect.TypeOf(backtrail.Open)); !seen[reflect.TypeFor[backtrail.Frame]()] {
		t.Error("the search did not get as far as a frame")
	}
}
