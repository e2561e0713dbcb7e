package export

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// The numbers of fields in Perfetto's messages: https://perfetto.dev/docs/reference/trace-packet-proto.
const (
	tracePacket = 1

	packetClockSnapshot = 6
	packetTimestamp     = 8
	packetSequence      = 10
	packetEvent         = 11
	packetInterned      = 12
	packetFlags         = 13
	packetDefaults      = 59
	packetTrack         = 60

	defaultsEvent = 11
	defaultsClock = 58

	snapshotClocks   = 1
	clockID          = 1
	clockTimestamp   = 2
	clockIncremental = 3

	trackUUID    = 1
	trackProcess = 3
	trackThread  = 4
	processID    = 1
	processName  = 6
	threadPID    = 1
	threadID     = 2
	threadName   = 5

	eventAnnotation = 4
	eventType       = 9
	eventName       = 10
	eventTrack      = 11

	annotationName   = 1
	annotationString = 6

	internedEventName      = 2
	internedAnnotationName = 3
	internedID             = 1
	internedText           = 2
)

// Values of those fields.
const (
	stateCleared = 1
	bootClock    = 6
	// sequenceClock is the first of those that a sequence of packets may define for itself.
	sequenceClock = 64
	sliceBegin    = 1
	sliceEnd      = 2
)

// message is an encoded protobuf message. The protowire package would read the executable at start-up.
type message []byte

func (m message) number(field int, value uint64) message {
	return binary.AppendUvarint(binary.AppendUvarint(m, uint64(field)<<3), value)
}

func (m message) nested(field int, inner message) message {
	const lengthDelimited = 2
	return append(binary.AppendUvarint(binary.AppendUvarint(m, uint64(field)<<3|lengthDelimited), uint64(len(inner))), inner...)
}

// text cleans a string, since protobuf's must be UTF-8.
func (m message) text(field int, text string) message {
	return m.nested(field, message(terminal.Clean(text)))
}

// writePerfetto writes a packet for each call's beginning and end. Each thread is a sequence of its own, so
// that its packets need not name their track, and give only the time since the one before and a number for the name.
func writePerfetto(w io.Writer, job *Job) error {
	if err := job.needTimes(); err != nil {
		return err
	}
	out, values := bufio.NewWriterSize(w, bufferSize), job.Values()
	for i, thread := range job.Select(job.Filter) {
		s := sequence{out: out, job: job, values: values, id: uint64(i + 1), functions: map[*trace.Function]uint64{}, annotations: map[string]uint64{}}
		begun := false
		for events, err := range job.Events(thread, job.Filter) {
			if err != nil {
				return err
			}
			if !begun {
				s.begin(thread)
				begun = true
			}
			for _, e := range events {
				if err := s.add(e); err != nil {
					return err
				}
			}
		}
	}
	return out.Flush()
}

// sequence writes one thread.
type sequence struct {
	out    *bufio.Writer
	job    *Job
	values *trace.Values
	id     uint64
	time   int64
	// functions and annotations number the names that have been defined.
	functions   map[*trace.Function]uint64
	annotations map[string]uint64
	// packet, event and interned are those being made.
	packet, event, interned message
}

func (s *sequence) write(packet message) error {
	_, err := s.out.Write(message(s.out.AvailableBuffer()).nested(tracePacket, packet.number(packetSequence, s.id)))
	return err
}

// begin defines the sequence's clock and track. A write that fails is reported by a later one.
func (s *sequence) begin(thread *trace.Thread) {
	var m message
	track, process := 2*s.id, 2*uint64(thread.Process)+1
	_ = s.write(m.number(packetFlags, stateCleared).
		nested(packetDefaults, m.number(defaultsClock, sequenceClock).nested(defaultsEvent, m.number(eventTrack, track))).
		nested(packetClockSnapshot, m.
			nested(snapshotClocks, m.number(clockID, bootClock).number(clockTimestamp, 0)).
			nested(snapshotClocks, m.number(clockID, sequenceClock).number(clockTimestamp, 0).number(clockIncremental, 1))))
	_ = s.write(m.nested(packetTrack, m.number(trackUUID, process).
		nested(trackProcess, m.number(processID, uint64(thread.Process)).text(processName, names.Base(thread.Program)))))
	_ = s.write(m.nested(packetTrack, m.number(trackUUID, track).
		nested(trackThread, m.number(threadPID, uint64(thread.Process)).number(threadID, uint64(thread.ID)).text(threadName, thread.Name))))
}

func (s *sequence) add(e trace.Event) error {
	if s.interned = s.interned[:0]; e.Kind == trace.Enter {
		function := s.job.Site(e).Function
		s.event = s.event[:0].number(eventType, sliceBegin).number(eventName, intern(s, s.functions, function, internedEventName, function.Shown))
		for i, argument := range s.values.Arguments(e.Record) {
			s.annotate(argumentName(i, argument), argument.Text)
		}
	} else {
		s.event = s.event[:0].number(eventType, sliceEnd)
		if result := s.values.Result(e.Record); result != "" {
			s.annotate("return", result)
		}
		if e.Kind != trace.Return {
			s.annotate("ended", e.Kind.String())
		}
	}
	elapsed := max(e.Time-s.time, 0)
	s.time += elapsed
	if s.packet = s.packet[:0].number(packetTimestamp, uint64(elapsed)).nested(packetEvent, s.event); len(s.interned) > 0 {
		s.packet = s.packet.nested(packetInterned, s.interned)
	}
	return s.write(s.packet)
}

func (s *sequence) annotate(name, value string) {
	s.event = s.event.nested(eventAnnotation, message{}.
		number(annotationName, intern(s, s.annotations, name, internedAnnotationName, name)).text(annotationString, value))
}

// intern returns the number of a name, and defines it in the packet being made if it is new.
func intern[Key comparable](s *sequence, numbers map[Key]uint64, key Key, field int, name string) uint64 {
	number := numbers[key]
	if number == 0 {
		number = uint64(len(numbers) + 1)
		numbers[key], s.interned = number, s.interned.nested(field, message{}.number(internedID, number).text(internedText, name))
	}
	return number
}
