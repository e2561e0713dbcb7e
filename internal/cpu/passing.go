package cpu

// Passing is how the functions of ELF systems pass and return values of every type. It is zero where that is not needed.
type Passing struct {
	// Floats take floating-point arguments. Results and FloatResults return what fits in them.
	Floats, Results, FloatResults []Register
	// Place says where a result and some arguments are. It stops at the first argument on which compilers disagree.
	Place func(result Shape, arguments []Shape) (Location, []Location)
	// Traffic says what the instruction at the start of some code does with registers, if it is a common one.
	Traffic func(code []byte) (Traffic, bool)
}

// Shape is all that a calling convention asks of a type.
type Shape struct {
	Size, Alignment uint64
	// Scalars are its numbers and pointers, which overlap in a union. Those of a large type need not all be listed.
	Scalars []Scalar
	// Aggregate marks a struct or a union. ByReference marks one that must have an address, as many C++ classes must.
	Aggregate, ByReference bool
}

// Scalar is a number or a pointer within a type.
type Scalar struct {
	Offset, Size uint64
	Class        Class
}

// Class is the sort of a scalar.
type Class uint8

// The classes.
const (
	Whole    Class = iota // an integer or a pointer
	Floating              // an IEEE 754 number
	Extended              // one of the x87's
)

// Location is where a value is as its function begins or returns. It has no pieces if it is empty, or out of reach.
type Location struct {
	Pieces []Piece
	// Indirect means that the one piece is the value's address. For a result, that is where it was as the function began.
	Indirect bool
}

// Piece is where Size bytes of a value are, from Offset on: the low ones of Register or, if that is None, Stack bytes above the CFA.
type Piece struct {
	Offset, Size uint64
	Register     Register
	Stack        uint64
}

// Traffic is what an instruction does with general and vector registers.
type Traffic struct {
	Reads, Writes []Register
	// Copies is set if it only copies the low Size bytes of each of Sources: to the register that it writes, or else to memory.
	Copies  bool
	Sources []Register
	Size    uint64
}

// Slots hands out the registers and the stack of one call.
type Slots struct {
	General, Floats []Register
	stack           uint64
}

// Take gives a piece the next register of its class, which must have one left.
func (s *Slots) Take(part Scalar) Piece {
	free := &s.General
	if part.Class != Whole {
		free = &s.Floats
	}
	piece := Piece{Offset: part.Offset, Size: part.Size, Register: (*free)[0]}
	*free = (*free)[1:]
	return piece
}

// Push puts a value on the stack, in whole words of 8 bytes.
func (s *Slots) Push(shape Shape) Location {
	alignment := max(shape.Alignment, 8)
	at := (s.stack + alignment - 1) / alignment * alignment
	s.stack = at + (shape.Size+7)/8*8
	return Location{Pieces: []Piece{{Size: shape.Size, Register: None, Stack: at}}}
}

// Address passes a value's address, as it would any pointer.
func (s *Slots) Address() Location {
	if len(s.General) > 0 {
		return Location{Pieces: []Piece{s.Take(Scalar{Size: 8})}, Indirect: true}
	}
	return Location{Pieces: s.Push(Shape{Size: 8}).Pieces, Indirect: true}
}

// InRegisters gives each part of a value a register, if there are enough for all.
func (s *Slots) InRegisters(parts []Scalar) (Location, bool) {
	general := 0
	for _, part := range parts {
		if part.Class == Whole {
			general++
		}
	}
	if general > len(s.General) || len(parts)-general > len(s.Floats) {
		return Location{}, false
	}
	var location Location
	for _, part := range parts {
		location.Pieces = append(location.Pieces, s.Take(part))
	}
	return location, true
}
