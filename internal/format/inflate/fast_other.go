//go:build !amd64

package inflate

func (d *Decoder) decodeFast(stop int) bool { return d.decodePortably(stop) }
