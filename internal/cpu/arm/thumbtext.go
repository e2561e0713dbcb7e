package arm

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// thumbForm is how the instructions that match a pattern are written. In its text,
// <Kn> stands for the field that starts at bit n, and K is its kind:
//
//	l, r     a low register; any register
//	h        a register whose top bit is bit 7
//	c        a condition
//	L        a list of n registers, and for push and pop the one that bit 8 adds
//	s, i     an s, if the bit is set; the letters of an IT block
//	b        the mark of a write-back, which ldmia lacks if it loads its base
//	v        the number of a single (0) or double (1) floating-point register
//	uW*S@    an unsigned number of W bits, times S
//	m, t, w  Thumb-2's modified, 12-bit and 16-bit immediates
//	S, A     a shift of the last register; an address with an 8-bit offset, scaled by n
//
// <n:a|b|c|d> picks by the bits from n up. A branch's target is written as a dot.
type thumbForm struct {
	mask, pattern uint32
	text          string
}

var narrowForms = []thumbForm{
	{0xffc0, 0x0000, "movs <l0>, <l3>"},
	{0xfc00, 0x1800, "<9:adds|subs> <l0>, <l3>, <l6>"},
	{0xfc00, 0x1c00, "<9:adds|subs> <l0>, <l3>, #<u3*1@6>"},
	{0xe000, 0x0000, "<11:lsls|lsrs|asrs|> <l0>, <l3>, #<u5*1@6>"},
	{0xe000, 0x2000, "<11:movs|cmp|adds|subs> <l8>, #<u8*1@0>"},
	{0xfc00, 0x4000, "<6:ands|eors|lsls|lsrs|asrs|adcs|sbcs|rors|tst|negs|cmp|cmn|orrs|muls|bics|mvns> <l0>, <l3>"},
	{0xff00, 0x4700, "<7:bx|blx> <r3>"},
	{0xfc00, 0x4400, "<8:add|cmp|mov|> <h0>, <r3>"},
	{0xf800, 0x4800, "ldr <l8>, [pc, #<u8*4@0>]"},
	{0xf000, 0x5000, "<9:str|strh|strb|ldrsb|ldr|ldrh|ldrb|ldrsh> <l0>, [<l3>, <l6>]"},
	{0xf000, 0x6000, "<11:str|ldr> <l0>, [<l3>, #<u5*4@6>]"},
	{0xf000, 0x7000, "<11:strb|ldrb> <l0>, [<l3>, #<u5*1@6>]"},
	{0xf000, 0x8000, "<11:strh|ldrh> <l0>, [<l3>, #<u5*2@6>]"},
	{0xf000, 0x9000, "<11:str|ldr> <l8>, [sp, #<u8*4@0>]"},
	{0xf000, 0xa000, "add <l8>, <11:pc|sp>, #<u8*4@0>"},
	{0xff00, 0xb000, "<7:add|sub> sp, #<u7*4@0>"},
	{0xf500, 0xb100, "<11:cbz|cbnz> <l0>, ."},
	{0xff00, 0xb200, "<6:sxth|sxtb|uxth|uxtb> <l0>, <l3>"},
	{0xf600, 0xb400, "<11:push|pop> <L9>"},
	{0xff00, 0xba00, "<6:rev|rev16|hlt|revsh> <l0>, <l3>"},
	{0xff00, 0xbe00, "bkpt #<u8*1@0>"},
	{0xffcf, 0xbf00, "<4:nop|yield|wfe|wfi>"},
	{0xff00, 0xbf00, "it<i0> <c4>"},
	{0xf000, 0xc000, "<11:stmia|ldmia> <l8><b0>, <L8>"},
	{0xfe00, 0xde00, "<8:udf|svc> #<u8*1@0>"},
	{0xf000, 0xd000, "b<c8> ."},
	{0xf800, 0xe000, "b ."},
}

const (
	thumbOperation  = "<21:and|bic|orr|orn|eor||||add||adc|sbc||sub|rsb|><s20> <r8>, <r16>, "
	thumbComparison = "<21:tst||||teq||||cmn|||||cmp||> <r16>, "
	thumbTransfer   = "<20:str|ldr><24:|s><21:b|h||> <r12>, "
)

var wideForms = []thumbForm{
	{0xffff0000, 0xe92d0000, "push <L16>"},
	{0xffff0000, 0xe8bd0000, "pop <L16>"},
	{0xfe400000, 0xe8000000, "<20:stm|ldm><24:ia|db> <r16><21:|!>, <L16>"},
	{0xfff0fff0, 0xe8d0f000, "tbb [<r16>, <r0>]"},
	{0xfff0fff0, 0xe8d0f010, "tbh [<r16>, <r0>, lsl #1]"},
	{0xfff00000, 0xe8500000, "ldrex <r12>, [<r16>, #<u8*4@0>]"},
	{0xfff00000, 0xe8400000, "strex <r8>, <r12>, [<r16>, #<u8*4@0>]"},
	{0xff600000, 0xe8400000, ""},
	{0xfe400000, 0xe8400000, "<20:strd|ldrd> <r12>, <r8>, <A4>"},
	{0xffcf0000, 0xea4f0000, "<21:mov|mvn><s20> <r8>, <r0><S0>"},
	{0xfe100f00, 0xea100f00, thumbComparison + "<r0><S0>"},
	{0xffe00000, 0xeac00000, ""},
	{0xfe000000, 0xea000000, thumbOperation + "<r0><S0>"},
	{0xff200f00, 0xed000a00, "<20:vstr|vldr> s<v0>, <A4>"},
	{0xff200f00, 0xed000b00, "<20:vstr|vldr> d<v1>, <A4>"},
	{0xf800d000, 0xf000d000, "bl ."},
	{0xf800d001, 0xf000c000, "blx ."},
	{0xf800d000, 0xf0009000, "b ."},
	{0xffffffff, 0xf3af8000, "nop"},
	{0xffffffff, 0xf3bf8f5b, "dmb ish"},
	{0xfb80d000, 0xf3808000, ""},
	{0xf800d000, 0xf0008000, "b<c22> ."},
	{0xfbcf8000, 0xf04f0000, "<21:mov|mvn><s20> <r8>, #<m0>"},
	{0xfa108f00, 0xf0100f00, thumbComparison + "#<m0>"},
	{0xfa008000, 0xf0000000, thumbOperation + "#<m0>"},
	{0xfb508000, 0xf2000000, "<23:addw|subw> <r8>, <r16>, #<t0>"},
	{0xfb708000, 0xf2400000, "<23:movw|movt> <r8>, #<w0>"},
	{0xff100000, 0xf9000000, ""},
	{0xfe50f000, 0xf810f000, ""},
	{0xfe1f0000, 0xf81f0000, thumbTransfer + "[pc, #<23:-|><u12*1@0>]"},
	{0xfe800000, 0xf8800000, thumbTransfer + "[<r16>, #<u12*1@0>]"},
	{0xfe800800, 0xf8000800, thumbTransfer + "<A1>"},
	{0xfe800ff0, 0xf8000000, thumbTransfer + "[<r16>, <r0>]"},
	{0xfe800fc0, 0xf8000000, thumbTransfer + "[<r16>, <r0>, lsl #<u2*1@4>]"},
	{0xff80f0f0, 0xfa00f000, "<21:lsl|lsr|asr|ror><s20> <r8>, <r16>, <r0>"},
	{0xffaff0f0, 0xfa0ff080, "<20:sxt|uxt><22:h|b> <r8>, <r0>"},
	{0xfff0f0f0, 0xfab0f080, "clz <r8>, <r0>"},
	{0xfff0f0f0, 0xfb00f000, "mul <r8>, <r16>, <r0>"},
	{0xfff000e0, 0xfb000000, "<4:mla|mls> <r8>, <r16>, <r0>, <r12>"},
	{0xffd0f0f0, 0xfb90f0f0, "<21:sdiv|udiv> <r8>, <r16>, <r0>"},
	{0xff9000f0, 0xfb800000, "<21:smull|umull|smlal|umlal> <r12>, <r8>, <r16>, <r0>"},
}

// thumbText writes one whole Thumb instruction, if it is a common one.
func thumbText(code []byte, _ uint64) string {
	w, forms := uint32(binary.LittleEndian.Uint16(code)), narrowForms
	if len(code) == 4 {
		w, forms = w<<16|uint32(binary.LittleEndian.Uint16(code[2:])), wideForms
	}
	for _, form := range forms {
		if w&form.mask != form.pattern {
			continue
		}
		var text strings.Builder
		for piece := range strings.SplitSeq(form.text, ">") {
			literal, operand, found := strings.Cut(piece, "<")
			if text.WriteString(literal); found {
				text.WriteString(thumbOperand(w, operand))
			}
		}
		return text.String()
	}
	return ""
}

func thumbOperand(w uint32, operand string) string {
	if position, list, picks := strings.Cut(operand, ":"); picks {
		low, _ := strconv.Atoi(position)
		choices := strings.Split(list, "|")
		return choices[w>>low%uint32(len(choices))]
	}
	var width, scale, low uint32
	if n, _ := fmt.Sscanf(operand, "u%d*%d@%d", &width, &scale, &low); n == 3 {
		return fmt.Sprint(w >> low & (1<<width - 1) * scale)
	}
	n, _ := strconv.Atoi(operand[1:])
	names := registerNames
	switch operand[0] {
	case 'l':
		return names[w>>n&7]
	case 'r':
		return names[w>>n&15]
	case 'h':
		return names[w&7|w>>4&8]
	case 'v':
		return fmt.Sprint([2]uint32{w>>11&30 | w>>22&1, w>>12&15 | w>>18&16}[n])
	case 'c':
		return "eqnecsccmiplvsvchilsgeltgtlealal"[w>>n&15*2:][:2]
	case 's':
		return "s"[:w>>n&1]
	case 'b':
		return "!"[:1-w>>11&(w>>(w>>8&7))&1]
	case 'm':
		return fmt.Sprint(expandThumbImmediate(w))
	case 't':
		return fmt.Sprint(thumbImmediate12(w))
	case 'w':
		return fmt.Sprint(w>>4&0xf000 | thumbImmediate12(w))
	case 'i':
		return thenElseText(cpu.Block(w))
	case 'L':
		return registerListText(w, n)
	case 'S':
		return shiftText(w)
	}
	return indexedText(w, uint32(n))
}

func thenElseText(first cpu.Block) string {
	var letters []byte
	for state := advanceIT(first); state != 0; state = advanceIT(state) {
		letters = append(letters, "te"[(state^first)>>4&1])
	}
	return string(letters)
}

func registerListText(w uint32, count int) string {
	list := w & (1<<count - 1)
	if count == 9 {
		list = w&0xff | w&0x100<<(6+w>>11&1)
	}
	var names []string
	for r, name := range registerNames[:16] {
		if cpu.Bit(list, uint(r)) {
			names = append(names, name)
		}
	}
	return "{" + strings.Join(names, ", ") + "}"
}

func shiftText(w uint32) string {
	kind, amount := w>>4&3, w>>10&0x1c|w>>6&3
	switch {
	case amount == 0 && kind == 0:
		return ""
	case amount == 0 && kind == 3:
		return ", rrx"
	case amount == 0:
		amount = 32
	}
	return fmt.Sprintf(", %s #%d", "lsllsrasrror"[3*kind:][:3], amount)
}

func indexedText(w, scale uint32) string {
	before, up, writeBack := cpu.Bit(w, 24), cpu.Bit(w, 23), cpu.Bit(w, 21)
	if scale == 1 {
		before, up, writeBack = cpu.Bit(w, 10), cpu.Bit(w, 9), cpu.Bit(w, 8)
	}
	format := "[%s], #%d"
	if before && writeBack {
		format = "[%s, #%d]!"
	} else if before {
		format = "[%s, #%d]"
	}
	return fmt.Sprintf(format, registerNames[w>>16&15], cpu.Signed(up, w&0xff*scale))
}
