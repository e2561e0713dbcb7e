package procfs

import (
	"encoding/binary"
	hexadecimal "encoding/hex"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Files describes the open files of a process. It is for one goroutine.
type Files struct {
	tid int
	// tables holds each table of /proc/net that was needed, with its rows by inode.
	tables map[string]map[string][]string
}

// FilesOf reads nothing until it is asked.
func FilesOf(tid int) *Files { return &Files{tid, map[string]map[string][]string{}} }

// Describe returns a descriptor's path, a socket's ends, or the kernel's name for what it is.
func (f *Files) Describe(descriptor int) string {
	link := Path(f.tid, "fd/"+strconv.Itoa(descriptor))
	target, _ := os.Readlink(link)
	inode, isSocket := strings.CutPrefix(strings.TrimSuffix(target, "]"), "socket:[")
	if !isSocket {
		if kind, ok := strings.CutPrefix(target, "anon_inode:"); ok {
			return strings.Trim(kind, "[]")
		}
		return target
	}
	name := make([]byte, 32)
	_, _ = unix.Getxattr(link, "system.sockprotoname", name)
	switch protocol := unix.ByteSliceToString(name); protocol {
	case "TCP", "UDP", "TCPv6", "UDPv6":
		const local, remote, inodeColumn = 1, 2, 9
		if row := f.row(strings.ToLower(strings.Replace(protocol, "v", "", 1)), inodeColumn, inode); row != nil {
			if peer := endpoint(row[remote]); peer.Port() != 0 {
				return protocol[:3] + " " + endpoint(row[local]).String() + " to " + peer.String()
			}
			return protocol[:3] + " " + endpoint(row[local]).String()
		}
	case "UNIX", "UNIX-STREAM":
		const inodeColumn = 6
		if row := f.row("unix", inodeColumn, inode); len(row) > inodeColumn+1 {
			return "Unix socket " + strings.Join(row[inodeColumn+1:], " ")
		}
		return "Unix " + target
	}
	return target
}

func (f *Files) row(table string, inodeColumn int, inode string) []string {
	if f.tables[table] == nil {
		f.tables[table] = map[string][]string{}
		for line := range strings.Lines(Text(f.tid, "net/"+table)) {
			if row := strings.Fields(line); len(row) > inodeColumn {
				f.tables[table][row[inodeColumn]] = row
			}
		}
	}
	return f.tables[table][inode]
}

// endpoint reads an address and a port. The kernel prints the address as words in its own byte order.
func endpoint(text string) netip.AddrPort {
	host, port, _ := strings.Cut(text, ":")
	data, _ := hexadecimal.DecodeString(host)
	for i := 0; i+4 <= len(data); i += 4 {
		binary.NativeEndian.PutUint32(data[i:], binary.BigEndian.Uint32(data[i:]))
	}
	address, _ := netip.AddrFromSlice(data)
	number, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(number))
}
