#include "go_asm.h"
#include "textflag.h"

#define decoder  DI
#define bits     R8
#define count    R9
#define in       R10
#define out      R11
#define first    R12
#define limit    R13
#define zeros    R14
#define symbol   AX
#define distance DX

// Each of these registers has one use while a symbol is decoded, and another while it is written.
#define table   R15
#define from    R15
#define far     BX
#define length  BX
#define rest    SI
#define literal SI

// REFILL reads ahead at least 56 bits. Only the lowest byte of count is kept right.
#define REFILL \
	SHLXQ count, (in), CX \
	ORQ   CX, bits        \
	MOVL  count, CX       \
	NOTL  CX              \
	ANDL  $56, CX         \
	SHRL  $3, CX          \
	ADDQ  CX, in          \
	ORL   $56, count

// NUMBER gives an entry's value plus its extra bits.
#define NUMBER(entry, input, to) \
	BZHIQ entry, input, to \
	RORXL $8, entry, CX    \
	ANDL  $15, CX          \
	SHRXQ CX, to, to       \
	MOVL  entry, CX        \
	SHRL  $16, CX          \
	ADDL  CX, to

// noDistances is the table that a literal looks its distance up in. Every entry takes no bits.
GLOBL noDistances<>(SB), RODATA|NOPTR, $(4<<const_distanceRootBits)

// func decodeBranchless(d *Decoder, stop int)
TEXT ·decodeBranchless(SB), NOSPLIT, $0-16
	MOVQ d+0(FP), decoder
	MOVQ Decoder_bits(decoder), bits
	MOVQ Decoder_count(decoder), count
	MOVQ Decoder_src(decoder), in
	ADDQ Decoder_in(decoder), in
	MOVQ Decoder_dst(decoder), first
	MOVQ Decoder_out(decoder), out
	ADDQ first, out
	MOVQ stop+8(FP), limit
	ADDQ first, limit
	LEAQ noDistances<>(SB), zeros
	REFILL

next:
	// The last symbol left enough bits for this look-up, so it need not wait for the refill.
	MOVL    bits, symbol
	ANDL    $(1<<const_lengthRootBits-1), symbol
	MOVL    Decoder_lengths(decoder)(symbol*4), symbol
	REFILL
	SHRXQ   symbol, bits, rest
	MOVL    rest, far
	ANDL    $(1<<const_distanceRootBits-1), far
	LEAQ    Decoder_distances(decoder), table
	TESTL   $const_isLiteral, symbol
	CMOVQNE zeros, table
	MOVL    (table)(far*4), far

	MOVL  symbol, CX
	ORL   far, CX
	TESTL $const_isSpecial, CX
	JNE   done
	NUMBER(far, rest, distance)
	MOVQ  out, from
	SUBQ  distance, from
	CMPQ  from, first
	JB    done

	SUBL  symbol, count
	SUBL  far, count
	SHRXQ far, rest, rest
	NUMBER(symbol, bits, length)
	MOVQ  rest, bits

	// A literal is a copy of no bytes, from where no store is pending, and then one byte more.
	MOVL    length, literal
	TESTL   $const_isLiteral, symbol
	CMOVQNE zeros, from
	CMOVLNE distance, length
	CMPL    length, distance
	JA      repeat
	CMPL    length, $32
	JA      repeat
	MOVOU   (from), X0
	MOVOU   16(from), X1
	MOVOU   X0, (out)
	MOVOU   X1, 16(out)

copied:
	// The carry keeps the literal only if the length is zero. After a match, the next symbol replaces it.
	ADDQ length, out
	MOVB literal, (out)
	CMPL length, $1
	ADCQ $0, out
	CMPQ out, limit
	JB   next

done:
	SUBQ    Decoder_src(decoder), in
	SUBQ    first, out
	MOVBLZX count, count
	MOVQ    bits, Decoder_bits(decoder)
	MOVQ    count, Decoder_count(decoder)
	MOVQ    in, Decoder_in(decoder)
	MOVQ    out, Decoder_out(decoder)
	RET

repeat:
	// Each move is right only for as many bytes as the distance.
	MOVL    $16, CX
	CMPL    distance, CX
	CMOVLGT CX, distance
	XORL    CX, CX

more:
	MOVOU (from)(CX*1), X0
	MOVOU X0, (out)(CX*1)
	ADDL  distance, CX
	CMPL  CX, length
	JB    more
	JMP   copied
