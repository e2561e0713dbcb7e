package process

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
)

// observe tells the Observer of a signal, or of a stop that concerns a whole process.
func (w *watcher) observe(e ptrace.Event) {
	switch {
	case w.Observer == nil:
	case e.Kind == ptrace.Signal:
		w.Observer.Stopped(e.TID, false)
	case e.Kind == ptrace.Exec:
		w.Observer.Stopped(e.TID, true)
		env := strings.Split(procfs.Text(e.TID, "environ"), "\x00")
		env = env[:len(env)-1]
		if wanted := w.Observer.Executed(e.TID, slices.Clone(env)); !slices.Equal(wanted, env) {
			_ = setEnvironment(e.TID, env, wanted) // The program then starts as it would have.
		}
	case e.Kind == ptrace.Exit && isLeader(e.TID):
		w.Observer.Stopped(e.TID, true)
		w.Observer.Ending(e.TID)
	}
}

// observeSurvivors tells the Observer of the processes that outlive the program.
func (w *watcher) observeSurvivors() {
	for tid := range w.threads {
		if w.Observer != nil && isLeader(tid) {
			w.Observer.Outlives(tid)
		}
	}
}

func isLeader(tid int) bool { return unix.Tgkill(tid, tid, 0) == nil }

// setEnvironment changes the variables of a process that is stopped at the end of execve.
// Its stack then starts with three lists: the arguments, the environment and the auxiliary
// vector. They move down, to make room for the new pointers and strings.
func setEnvironment(pid int, old, wanted []string) error {
	registers, err := ptrace.ReadRegisters(pid)
	if err != nil {
		return err
	}
	memory, err := os.OpenFile(procfs.Path(pid, "mem"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	sp, size := int64(registers.SP()), registers.Arch.PointerSize
	stack := bufio.NewReader(io.NewSectionReader(memory, sp, math.MaxInt64-sp))
	count := make([]byte, size)
	_, countErr := io.ReadFull(stack, count)
	args, argsErr := readList(stack, size, size)
	pointers, envErr := readList(stack, size, size)
	auxiliary, auxiliaryErr := readList(stack, size, 2*size)
	if err := errors.Join(countErr, argsErr, envErr, auxiliaryErr); err != nil || len(pointers) != (len(old)+1)*size {
		return errors.Join(errors.New("its stack is not as execve leaves it"), err)
	}

	kept := map[string][]byte{}
	for i, variable := range old {
		kept[variable] = pointers[i*size:][:size]
	}
	low := sp + int64(len(count)+len(args)+len(pointers)+len(auxiliary))
	lists := slices.Concat(count, args)
	var added []byte
	for _, variable := range wanted {
		pointer := kept[variable]
		if pointer == nil {
			added, low = slices.Concat([]byte(variable), []byte{0}, added), low-int64(len(variable)+1)
			pointer = registers.AppendWord(nil, uint64(low))
		}
		lists = append(lists, pointer...)
	}
	lists = slices.Concat(lists, registers.AppendWord(nil, 0), auxiliary)
	const alignment = 16
	sp = (low - int64(len(lists))) &^ (alignment - 1)
	if _, err := memory.WriteAt(slices.Concat(lists, make([]byte, low-sp-int64(len(lists))), added), sp); err != nil {
		return err
	}
	registers.Put(registers.Arch.SP, uint64(sp))
	return registers.Write()
}

// readList reads entries up to and including the one whose first word is zero.
func readList(stack io.Reader, wordSize, entrySize int) ([]byte, error) {
	var list []byte
	for entry := make([]byte, entrySize); ; {
		if _, err := io.ReadFull(stack, entry); err != nil {
			return nil, err
		}
		list = append(list, entry...)
		if slices.Max(entry[:wordSize]) == 0 {
			return list, nil
		}
	}
}
