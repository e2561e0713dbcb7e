package blocking

import (
	"bytes"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/process/ptrace"
)

func ownCall(name string, arguments ...uintptr) call {
	c := call{ptrace.Call{Name: name}, os.Getpid(), ptrace.Host()}
	for i, argument := range arguments {
		c.Arguments[i] = uint64(argument)
	}
	return c
}

// However often a vectored call is cut short, its parts cover each byte once, in order.
func TestThePartsOfATransferMakeTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pinned runtime.Pinner
		defer pinned.Unpin()
		memory := rapid.SliceOfN(rapid.Byte(), 200, 200).Draw(t, "memory")
		vectors, message := make([]unix.Iovec, rapid.IntRange(1, 6).Draw(t, "buffers")), new(unix.Msghdr)
		pinned.Pin(&memory[0])
		pinned.Pin(&vectors[0])
		pinned.Pin(message)
		var want, got []byte
		for i := range vectors {
			start, size := rapid.IntRange(0, 150).Draw(t, "start"), rapid.IntRange(0, 50).Draw(t, "size")
			vectors[i].Base = &memory[start]
			vectors[i].SetLen(size)
			want = append(want, memory[start:start+size]...)
		}
		message.Iov = &vectors[0]
		message.SetIovlen(len(vectors))
		const noFile = 1 << 30
		c := rapid.SampledFrom([]call{
			ownCall("writev", noFile, uintptr(unsafe.Pointer(&vectors[0])), uintptr(len(vectors))),
			ownCall("sendmsg", noFile, uintptr(unsafe.Pointer(message)), unix.MSG_NOSIGNAL),
		}).Draw(t, "call")

		b, _ := behaviourOf(c)
		for next, more := b.rest(c, 0); more; next, more = b.rest(c, uint64(len(got))) {
			if next.Arguments[0] != noFile || next.Name == "sendto" && next.Arguments[3] != unix.MSG_NOSIGNAL {
				t.Fatalf("the next call is %+v", next)
			}
			start := next.Arguments[1] - uint64(uintptr(unsafe.Pointer(&memory[0])))
			got = append(got, memory[start:][:rapid.Uint64Range(1, next.Arguments[2]).Draw(t, "count")]...)
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("the parts are %x, want %x", got, want)
		}
	})
}

// To go on with these would block, or fail, where alone the program has its answer.
func TestACountThatIsShortAloneStaysSo(t *testing.T) {
	socket := func(kind int) uintptr {
		fd, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { unix.Close(fd) })
		return uintptr(fd)
	}
	file, err := os.Create(t.TempDir() + "/file")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stream, datagrams := socket(unix.SOCK_STREAM), socket(unix.SOCK_DGRAM)
	const buffer, size = 0x1000, 100
	goesOn := func(c call) bool {
		b, _ := behaviourOf(c)
		_, more := b.rest(c, size/2)
		return more
	}
	for _, c := range []call{
		ownCall("read", stream, buffer, size),
		ownCall("write", file.Fd(), buffer, size),
		ownCall("recvfrom", stream, buffer, size, 0),
		ownCall("recvfrom", stream, buffer, size, unix.MSG_WAITALL|unix.MSG_PEEK),
		ownCall("recvfrom", datagrams, buffer, size, unix.MSG_WAITALL),
		ownCall("recvmmsg", datagrams, buffer, size, unix.MSG_WAITFORONE),
		ownCall("splice", stream, 0, file.Fd(), 0, size),
	} {
		if goesOn(c) {
			t.Errorf("%+v goes on", c.Call)
		}
	}
	if !goesOn(ownCall("recvfrom", stream, buffer, size, unix.MSG_WAITALL)) {
		t.Error("MSG_WAITALL on a stream does not go on")
	}
}
