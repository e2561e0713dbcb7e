package analyze

import "github.com/backtrail/backtrail/internal/names"

// shortenNames names every chain's frames. The program's own functions are kept apart where they would look alike.
func (b *builder) shortenNames() {
	var own []string
	for _, chain := range b.chains {
		for i := range chain {
			if !chain[i].Library {
				own = append(own, chain[i].Function)
			}
		}
	}
	short := names.Apart(own)
	for _, chain := range b.chains {
		for i := range chain {
			frame := &chain[i]
			if _, known := short[frame.Function]; !known {
				short[frame.Function] = names.Short(frame.Function)
			}
			frame.Name = short[frame.Function]
		}
	}
}
