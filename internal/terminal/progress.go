package terminal

import (
	"io"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// Progress starts a bar for a job of total steps, if w is a terminal. The bar
// goes away when done is called.
func Progress(w io.Writer, title string, total int64) (advance func(steps int), done func()) {
	if !IsTerminal(w) {
		return func(int) {}, func() {}
	}
	bars := mpb.New(mpb.WithOutput(w), mpb.WithWidth(40))
	bar := bars.AddBar(total, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(Clean(title))), mpb.AppendDecorators(decor.Percentage()))
	return bar.IncrBy, func() {
		bar.Abort(true)
		bars.Wait()
	}
}
