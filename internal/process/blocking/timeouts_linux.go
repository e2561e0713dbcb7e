package blocking

import (
	"cmp"
	"math"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// timespecAt reads a timeout through an argument, which points at seconds and nanoseconds of a size.
func timespecAt(argument, size int, errno unix.Errno) func(call) timeout {
	return func(c call) timeout { return timeout{c.timespec(c.Arguments[argument], size), errno} }
}

func (c call) timespec(address uint64, size int) time.Duration {
	// A wait of more than 68 years has no end, and would overflow.
	fields := c.numbers(address, 2, size)
	if address == 0 || fields == nil || fields[0] > math.MaxInt32 {
		return 0
	}
	// On a 32-bit CPU the upper half of the nanoseconds is padding.
	return time.Duration(fields[0])*time.Second + time.Duration(uint32(fields[1]))
}

func socketTimeout(option int) func(call) timeout {
	return func(c call) timeout { return c.socketTimeout(0, option) }
}

func (c call) socketTimeout(argument, option int) timeout {
	value := socketOption(c, argument, option, unix.GetsockoptTimeval)
	if value == nil {
		return timeout{}
	}
	return timeout{time.Duration(value.Nano()), unix.EAGAIN}
}

func spliceTimeout(c call) timeout {
	return cmp.Or(c.socketTimeout(0, unix.SO_RCVTIMEO), c.socketTimeout(2, unix.SO_SNDTIMEO))
}

func connectTimeout(c call) timeout {
	t := c.socketTimeout(0, unix.SO_SNDTIMEO)
	if !strings.HasPrefix(c.protocol(), "UNIX") {
		t.errno = unix.EINPROGRESS
	}
	return t
}

// The flags of io_uring_enter, from <linux/io_uring.h>.
const ringWaits, ringExtended, ringAbsolute, ringRegistered = 1 << 0, 1 << 3, 1 << 5, 1 << 6

func ringTimeout(c call) timeout {
	// The last of the three members of an io_uring_getevents_arg points at the timeout.
	extended := c.numbers(c.Arguments[4], 3, 8)
	if c.Arguments[3]&(ringExtended|ringAbsolute|ringRegistered) != ringExtended || extended == nil {
		return timeout{}
	}
	return timeout{c.timespec(extended[2], 8), unix.ETIME}
}
