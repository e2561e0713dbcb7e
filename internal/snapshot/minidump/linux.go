package minidump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// elfSignature, "BpEL", starts the record that holds a whole build ID.
const elfSignature = 0x4270454c

// guidSize is all that older Breakpad kept of a build ID, and the size of its stand-in for one.
const guidSize = 16

func (r *reader) readLinux() {
	if maps := r.file.Stream(minidump.LinuxMaps); len(maps) > 0 {
		r.Regions = snapshot.ParseMaps(string(maps))
	}
	if _, rest, ok := strings.Cut(string(r.file.Stream(minidump.LinuxStatus)), "\nTgid:"); ok && r.Process == 0 {
		_, _ = fmt.Sscan(rest, &r.Process)
	}
	r.Fault = r.signal()
	for i, listed := range r.file.Modules {
		r.addELF(listed, i == 0)
	}
}

// signal returns the fault, unless the program asked for the dump.
func (r *reader) signal() *snapshot.Fault {
	const dumpRequested = 0xffffffff
	e := r.exception()
	if e == nil || e.Code == dumpRequested {
		return nil
	}
	thread, signal, code := int(e.Thread), r.Arch.Linux.UsualSignal(int(e.Code)), int(int32(e.Flags))
	code = cmp.Or(r.Arch.Linux.Codes[code], code)
	fromCrashpad := r.file.Stream(minidump.CrashpadInfo) != nil
	// si_pid shares its place with si_addr, except that Crashpad makes it a parameter.
	sender := int(int32(e.Address))
	if fromCrashpad && len(e.Parameters) > 0 {
		sender = int(int32(e.Parameters[0]))
	}
	// Until 2018, Breakpad left si_code zero.
	if code == 0 && !fromCrashpad && r.file.Stream(minidump.RuntimeInfo) == nil && snapshot.IsFault(signal) {
		return &snapshot.Fault{Thread: thread, Signal: signal, Address: r.Arch.Wrap(e.Address), HasAddress: true}
	}
	return snapshot.FaultFromSignal(thread, signal, code, sender, r.Arch.Untag(r.Arch.Wrap(e.Address)))
}

// addELF adds a module. Every writer lists the program first.
func (r *reader) addELF(listed minidump.Module, main bool) {
	base := r.Arch.Wrap(listed.Base)
	want := locate.Want{Path: strings.TrimSuffix(listed.Path, " (deleted)"), Main: main}
	// Crashpad and our runtime give the name that the loader was given, which may be relative.
	if region := r.RegionAt(base); region != nil && strings.HasPrefix(region.Path, "/") && !strings.HasPrefix(want.Path, "/") {
		want.Path = region.Path
	}
	if strings.HasPrefix(want.Path, "linux-gate.so") || strings.HasPrefix(want.Path, "linux-vdso.so") {
		want.Path = snapshot.VDSO
	}
	if id, ok := bytes.CutPrefix(listed.CodeView, r.file.Order.AppendUint(nil, elfSignature, 4)); ok && (len(id) != guidSize || r.file.Stream(minidump.RuntimeInfo) != nil) {
		want.ID = bytes.Clone(id[:min(len(id), maxIDSize)])
	} else if len(listed.CodeView) >= 4+guidSize {
		if guid := [guidSize]byte(listed.CodeView[4:]); guid != [guidSize]byte{} {
			want.ShortID = guid[:]
			want.Fits = func(image *module.Image) error { return hasGUID(image, guid) }
		}
	}
	if main {
		r.Program = want.Path
	}
	r.AddListedModule(r.finder, r.hints, snapshot.ListedModule{Want: want, Base: base, End: base + uint64(listed.Size)})
}

// maxIDSize is twice the longest build ID that a linker computes.
const maxIDSize = 64

// hasGUID checks a file against Breakpad's short identifier: the start of its build
// ID or, if it has none, the first page of its code folded by exclusive or.
func hasGUID(image *module.Image, guid [guidSize]byte) error {
	file, err := elf.Parse(image.Contents)
	if err != nil {
		return errors.New("it is not an ELF file")
	}
	var own [guidSize]byte
	copy(own[:], image.ID)
	if text := file.Section(".text"); len(image.ID) == 0 && text != nil {
		// Breakpad reads whole blocks, even past the end of the section.
		size := min((text.Size+guidSize-1)&^(guidSize-1), 4096)
		for i, b := range file.Range(text.Offset, size) {
			own[i%guidSize] ^= b
		}
	}
	if own != guid {
		return fmt.Errorf("its identifier is %x, and %x ran", own, guid)
	}
	return nil
}
