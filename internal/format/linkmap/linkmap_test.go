package linkmap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/backtrail/backtrail/internal/testbed"
)

// expected gives, for each file, the name and object at some addresses.
var expected = map[string]map[uint64]string{
	"keil": {
		0x08000044: "__main entry.o", 0x08000048: "Reset_Handler startup.o", 0x08000055: "TIM1_IRQHandler startup.o", 0x08000056: "",
		0x08000058: "Valve::open(unsigned int, bool) valve.o", 0x08000068: " valve.o", 0x08000070: "main pump.o", 0x0800008c: " pump.o",
		0x080000a3: "prime pump.o", 0x080000a4: "vent pump.o", 0x080000b4: "", 0x20000003: "flow pump.o", 0: "",
	},
	"iar": {
		0x08000040: "main pump.o", 0x08000060: "prime pump.o", 0x08000078: "Valve::open(unsigned int, bool) pump.o", 0x08000088: " pump.o",
		0x08000090: "?main cmain.o", 0x080000a9: "_call_main cmain.o", 0x080000aa: "", 0x20000000: "erase flash.o", 0x20000010: "flow pump.o",
	},
	"msvc": {
		0x1000: "", 0x104f: "main pump.obj", 0x105c: "prime pump.obj", 0x1070: "?open@Valve@@QEAAXI@Z valve.obj",
		0x10bf: "memcpy libvcruntime:memcpy.obj", 0x10c0: "", 0x10d0: "", 0x2000: "flow pump.obj", 0x20: "",
	},
	"gnu": {
		0x0: " startup.o", 0x4f: " My Objects/pump.o", 0x50: "main My Objects/pump.o", 0x6f: "Valve::operator=(Valve const&) My Objects/pump.o",
		0x70: "prime pump.o", 0x7e: "", 0x80: "TIM1_IRQHandler_and_more libhal.a(tim.o)", 0x90: " pump.o", 0xa0: "", 0x20000004: "",
		0x98: "__assert libc.a(assert.o)",
	},
}

func describe(file *File, address uint64) string {
	for _, s := range file.Stretches {
		if address-s.Address < s.Size {
			return s.Name + " " + s.Object
		}
	}
	return ""
}

func TestFiles(t *testing.T) {
	for linker, want := range expected {
		text := string(testbed.Read(t, "testdata/"+linker+".map"))
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
		for form, text := range map[string]string{
			"plain": text, "CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"),
			"no-break spaces": strings.ReplaceAll(text, " ", "\u00a0"), "BOM": "\ufeff" + text, "UTF-16": string(wide),
		} {
			file, err := Parse(strings.NewReader(text))
			if err != nil {
				t.Fatalf("%s, %s: %v", linker, form, err)
			}
			for address, name := range want {
				if got := describe(file, address); got != name {
					t.Errorf("%s, %s: %#x is %q, want %q", linker, form, address, got, name)
				}
			}
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, text := range []string{"", "int main(void) {}\n", `{"version":3,"mappings":"AAAA"}`, "ffffffff81000000 T _text\n"} {
		if _, err := Parse(strings.NewReader(text)); !errors.Is(err, errUnknown) {
			t.Errorf("%q gives %v", text, err)
		}
	}
	if _, err := Parse(strings.NewReader(strings.Repeat("x", 2*maxLineLength))); err == nil {
		t.Error("an endless line is accepted")
	}
}

func FuzzParse(f *testing.F) {
	for linker := range expected {
		f.Add(testbed.Read(f, "testdata/"+linker+".map"))
	}
	f.Add([]byte("VMA LMA Size Align Out In Symbol\n10 10 20 4 .text\n10 10 20 4         a.o:(.text)\n11 11 8 1                 main\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := Parse(bytes.NewReader(text))
		if err != nil {
			return
		}
		var end uint64
		for _, s := range file.Stretches {
			if s.Address < end || s.Address+s.Size <= s.Address {
				t.Fatalf("%+v is empty, or starts before %#x", s, end)
			}
			end = s.Address + s.Size
		}
	})
}
