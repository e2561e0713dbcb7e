package tls

import (
	"github.com/backtrail/backtrail/internal/snapshot"
)

// musl describes nothing for debuggers. Its record of a thread, struct pthread in pthread_impl.h, starts with
// its own address, and has the thread's ID a few words on, just before errno. A record is known by those two.
const (
	muslFirstIDWord, muslLastIDWord = 4, 8
	// muslRecordWords is more than a record has.
	muslRecordWords = 64
	// A record is near the end of its thread's stack, or else in the library's data or a small mapping.
	muslSearchedPerRegion, muslSearchedInAll = 256 << 10, 64 << 20
)

// muslID returns where the record at an address has an ID that is wanted, and that ID. It returns zeros if there is no such record.
func (s *Storage) muslID(record uint64, wanted func(id int) bool) (address uint64, id int) {
	if record == 0 || s.follow(record, 0) != record {
		return 0, 0
	}
	for word := uint64(muslFirstIDWord); word <= muslLastIDWord; word++ {
		if id, _ := s.snap.Uint(record+word*s.word, 4); id != 0 && wanted(int(id)) {
			return record + word*s.word, int(id)
		}
	}
	return 0, 0
}

// muslErrno returns zero if the thread has no record of musl's.
func (s *Storage) muslErrno(thread *snapshot.Thread) uint64 {
	record, tries := thread.Pointer, 1
	if record == 0 {
		record = s.muslRecords()[thread.ID]
	} else if !s.snap.Arch.Linux.Threads.Below {
		record, tries = record-s.snap.Arch.Linux.Threads.Offset, muslRecordWords
	}
	for i := range uint64(tries) {
		if address, _ := s.muslID(record-i*s.word, func(id int) bool { return id == thread.ID }); address != 0 {
			return address + 4
		}
	}
	return 0
}

// findMuslRecords searches memory, for the threads whose pointers are not known.
func (s *Storage) findMuslRecords() map[int]uint64 {
	records, searched := map[int]uint64{}, uint64(0)
	for _, thread := range s.snap.Threads {
		records[thread.ID] = 0
	}
	isThread := func(id int) bool {
		_, ok := records[id]
		return ok
	}
	for _, region := range s.snap.Regions {
		if !region.Writable || region.End <= region.Start || searched > muslSearchedInAll {
			continue
		}
		size := min(region.End-region.Start, muslSearchedPerRegion)
		start := region.End - size
		data := snapshot.Read(s.snap.Memory, start, int(size))
		for at := uint64(0); at+s.word <= uint64(len(data)); at += s.word {
			if s.snap.Arch.Order.Uint(data[at:at+s.word]) != start+at {
				continue
			}
			// Its neighbours in the list of threads are records too, which no empty list head can show.
			next := s.follow(start+at, 2*s.word)
			if address, id := s.muslID(start+at, isThread); address != 0 && next != 0 && s.follow(next, 0) == next {
				records[id] = start + at
			}
		}
		searched += size
	}
	return records
}
