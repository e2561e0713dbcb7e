package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/module"
)

// defaultProgram is what compilers call their output.
const defaultProgram = "a.out"

// withImage runs work on the one image that the flags name, then tells of any debug information that it lacked.
func (f *symbolFlags) withImage(cmd *cobra.Command, work func(*module.Image) error) error {
	unnamed := len(f.options.Files) == 0 && f.options.Map == ""
	if unnamed {
		f.options.Files = []string{defaultProgram}
	}
	finder, err := f.finder(cmd)
	if unnamed && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s here; name the program with -e FILE", defaultProgram)
	} else if err != nil {
		return err
	}
	defer finder.Close()
	image := finder.Map()
	if len(finder.Given()) > 0 {
		image = lastProgram(finder.Given())
	}
	if err := image.MapMisfit(); err != nil {
		return err
	}
	err = work(image)
	for _, problem := range image.Symbols().Problems() {
		warn(problem.Error())
	}
	return err
}

// lastProgram picks the last image that has code. The other files may be its debug files.
func lastProgram(images []*module.Image) *module.Image {
	for _, image := range slices.Backward(images) {
		if slices.ContainsFunc(image.Segments, func(s module.Segment) bool { return s.Executable && len(s.Data) > 0 }) {
			return image
		}
	}
	return images[0]
}
