package report

import "strconv"

// Address is a number that is shown in hexadecimal, and that JSON holds as such a string.
type Address uint64

// AppendText implements [encoding.TextAppender]. It never fails.
func (a Address) AppendText(text []byte) ([]byte, error) {
	return strconv.AppendUint(append(text, "0x"...), uint64(a), 16), nil
}

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return a.AppendText(make([]byte, 0, 18)) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 64)
	*a = Address(value)
	return err
}

// String returns it as in "0x4011bd".
func (a Address) String() string {
	text, _ := a.MarshalText()
	return string(text)
}
