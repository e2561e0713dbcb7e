package blocking

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
)

// A count may also be short for a reason of its own, such as a full disk. So each
// function here goes on only where that can do no more than fail, or block as the first call would have.

const (
	// maxTransfer is the most bytes that Linux moves in one call, and maxVectors the most buffers or messages.
	maxTransfer = 0x7ffff000
	maxVectors  = 1024
	// These are the indexes of words in a struct msghdr, and the number of them in a struct mmsghdr.
	messageVectors, messageVectorCount, messageControl, messageWords = 2, 3, 4, 8
)

// advanced moves an argument that is a pointer.
func (c call) advanced(argument int, bytes uint64) call {
	c.Arguments[argument] += bytes
	return c
}

// without takes what is done from an argument that is a count, and reports whether any is left.
func (c call) without(done uint64, argument int) (ptrace.Call, bool) {
	count := min(c.Arguments[argument], maxTransfer)
	c.Arguments[argument] = count - done
	return c.Call, done < count
}

// nextBuffer returns a call that takes the rest of the buffer in which a count ends. A
// vectored call goes on a buffer at a time, so that the program's memory need not be changed.
func (c call) nextBuffer(done uint64, name string, flags uint64) (ptrace.Call, bool) {
	buffers := c.Arguments[1:3]
	switch c.Name {
	case "sendmsg", "recvmsg":
		if buffers = c.words(buffers[0], messageVectorCount+1); buffers == nil {
			return ptrace.Call{}, false
		}
		buffers = buffers[messageVectors:]
		fallthrough
	case "readv", "writev":
		buffers = c.words(buffers[0], 2*int(min(buffers[1], maxVectors)))
	}
	room := maxTransfer - done
	for buffer := range slices.Chunk(buffers, 2) {
		address, size := buffer[0], buffer[1]
		if done < size {
			return ptrace.Call{Name: name, Arguments: [6]uint64{c.Arguments[0], address + done, min(size-done, room), flags}}, room > 0
		}
		done -= size
	}
	return ptrace.Call{}, false
}

func restOfWrite(c call, done uint64) (ptrace.Call, bool) {
	next, ok := c.nextBuffer(done, "write", 0)
	return next, ok && !c.is(0, unix.S_IFREG, unix.S_IFBLK)
}

// restOfRead waits for as many bytes as a read of its file returns at least.
func restOfRead(c call, done uint64) (ptrace.Call, bool) {
	next, ok := c.nextBuffer(done, "read", 0)
	if !ok {
		return next, false
	}
	return upTo(next, c.leastRead(), done)
}

// upTo shortens a read so that it ends at a count, and reports whether that is still to come.
func upTo(next ptrace.Call, count, done uint64) (ptrace.Call, bool) {
	next.Arguments[2] = min(next.Arguments[2], count-done)
	return next, done < count
}

// leastRead is more than 1 for /dev/zero and /dev/urandom, and for a socket or terminal that is set so.
func (c call) leastRead() (least uint64) {
	const memoryDevices, zero, urandom = 1, 5, 9
	file := c.file(0)
	if file.Mode&unix.S_IFMT != unix.S_IFCHR {
		return c.lowWater()
	}
	device := uint64(file.Rdev) //nolint:unconvert // Its size varies.
	if unix.Major(device) == memoryDevices && unix.Minor(device) >= zero && unix.Minor(device) <= urandom {
		return maxTransfer
	}
	// To close a copy of another device's descriptor may have effects.
	if path, _ := os.Readlink(c.filePath(0)); strings.HasPrefix(path, "/dev/pts/") || strings.HasPrefix(path, "/dev/tty") {
		c.withFile(0, func(fd int) {
			if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil && modes.Lflag&unix.ICANON == 0 && modes.Cc[unix.VTIME] == 0 {
				least = uint64(modes.Cc[unix.VMIN])
			}
		})
	}
	return least
}

func (c call) lowWater() uint64 {
	if least := socketOption(c, 0, unix.SO_RCVLOWAT, unix.GetsockoptInt); least > 1 && c.isStream() {
		return uint64(least)
	}
	return 0
}

func (c call) messageFlags() uint64 {
	if c.Name == "sendmsg" || c.Name == "recvmsg" {
		return c.Arguments[2]
	}
	return c.Arguments[3]
}

// shorter returns the name of a call that takes no address, and so has no arguments on the stack, if the CPU has that one.
func (c call) shorter(name, otherwise string) string {
	if _, ok := c.arch.Tracing.NumberOf(name); ok {
		return name
	}
	return otherwise
}

// restOfSend needs no address and no control data, which went with the first bytes.
func restOfSend(c call, done uint64) (ptrace.Call, bool) {
	return c.nextBuffer(done, c.shorter("send", "sendto"), c.messageFlags()&^unix.MSG_FASTOPEN)
}

func restOfReceive(c call, done uint64) (ptrace.Call, bool) {
	flags := c.messageFlags()
	next, ok := c.nextBuffer(done, c.shorter("recv", "recvfrom"), flags)
	if !ok || flags&(unix.MSG_PEEK|unix.MSG_OOB|unix.MSG_ERRQUEUE) != 0 {
		return next, false
	}
	if c.Name == "recvmsg" {
		// Descriptors end a message early, and any that came with the rest would be lost.
		if message := c.words(c.Arguments[1], messageControl+1); message == nil || message[messageControl] != 0 {
			return next, false
		}
	}
	if flags&unix.MSG_WAITALL == 0 {
		return upTo(next, c.lowWater(), done)
	}
	return next, c.isStream()
}

// restOfMessages counts whole messages. On a stream the last one sent may not have been whole.
func restOfMessages(c call, done uint64) (ptrace.Call, bool) {
	c.Arguments[2] = min(uint64(uint32(c.Arguments[2])), maxVectors)
	next, ok := c.advanced(1, done*uint64(messageWords*c.arch.PointerSize)).without(done, 2)
	if c.Name == "sendmmsg" {
		return next, ok && !c.isStream()
	}
	return next, ok && c.Arguments[3]&unix.MSG_WAITFORONE == 0 && c.Arguments[4] == 0
}

// restOfSendfile leaves the offset to the kernel, which has moved it. A pipe only ever takes what it has room for.
func restOfSendfile(c call, done uint64) (ptrace.Call, bool) {
	next, ok := c.without(done, 3)
	return next, ok && !c.is(0, unix.S_IFIFO) && c.is(1, unix.S_IFREG, unix.S_IFBLK)
}

// restOfSplice is for one from a pipe, which ends when that is empty.
func restOfSplice(c call, done uint64) (ptrace.Call, bool) {
	c.Arguments[5] |= unix.SPLICE_F_NONBLOCK
	next, ok := c.without(done, 4)
	return next, ok && c.is(0, unix.S_IFIFO) && !c.is(2, unix.S_IFIFO)
}

// restOfEvents waits for the least number of events that io_getevents was asked for.
func restOfEvents(c call, done uint64) (ptrace.Call, bool) {
	const eventSize = 32
	c.Arguments[2] -= done
	return c.advanced(3, done*eventSize).without(done, 1)
}

// restOfRing waits again, once everything has been submitted.
func restOfRing(c call, done uint64) (ptrace.Call, bool) {
	submitted := uint32(c.Arguments[1]) == uint32(done)
	c.Arguments[1] = 0
	return c.Call, submitted && uint32(c.Arguments[2]) > 0 && c.Arguments[3]&ringWaits != 0
}
