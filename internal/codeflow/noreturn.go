package codeflow

import (
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// This file says whether control goes on after a call.

// comesBack reports whether control may reach the instruction after a call.
func (c *chunk) comesBack(in *cpu.Instruction, callee callee) bool {
	if callee.neverReturns {
		return false
	}
	if f, bounded := c.bounds(in.Address); bounded {
		return in.End() < f.End
	}
	return !c.precedesFunction(in.End())
}

// precedesFunction reports whether code is padding and then a prologue. It is not asked where
// there is a link register, since running on into a function then shows by the loss of that.
func (c *chunk) precedesFunction(address uint64) bool {
	const reach, functionAlignment = 3, 16
	a := c.Arch
	next := c.pastPadding(cpu.Place{Address: address})
	if !a.CallPushes() || next == address || next%functionAlignment != 0 {
		return false
	}
	var in cpu.Instruction
	p := path{at: cpu.Place{Address: next}}
	for i := 0; i < reach && c.fetch(&p, &in) && in.Flow == cpu.Next; i++ {
		// A loop may well start by pushing arguments.
		if e := in.First(); in.Writes(a.SP) && !c.raisesStack(&in) && (!a.PushesArguments() || e.Action == cpu.Store && e.Register == a.FP && i == 0) {
			return true
		}
	}
	return false
}

// pastPadding returns the first address from a place on that holds no padding.
func (c *chunk) pastPadding(at cpu.Place) uint64 {
	const reach = 64
	for start := at.Address; at.Address-start < reach; {
		in, _ := c.decode(at)
		if !in.Padding {
			break
		}
		at.Address = in.End()
	}
	return at.Address
}

// isNamedNoReturn knows the library functions that never return, whose code may
// be in another image or may hide the fact.
func (c *chunk) isNamedNoReturn(address uint64) bool {
	if c.Name == nil {
		return false
	}
	name, _, _ := strings.Cut(c.Name(address), "@")
	switch strings.TrimLeft(name, "_") {
	case "abort", "exit", "Exit", "quick_exit", "thrd_exit", "pthread_exit", "err", "errx", "verr", "verrx",
		"assert", "assert_fail", "assert_perror_fail", "assert_func", "assert2",
		"stack_chk_fail", "stack_chk_fail_local", "chk_fail", "fortify_fail", "libc_fatal", "malloc_printerr",
		"longjmp", "siglongjmp", "longjmp_chk", "libc_start_main", "uClibc_main", "pthread_unwind_next",
		"Unwind_Resume", "cxa_throw", "cxa_rethrow", "cxa_bad_cast", "cxa_bad_typeid", "cxa_end_cleanup",
		"cxa_pure_virtual", "cxa_call_unexpected", "cxa_call_terminate", "cxa_throw_bad_array_new_length",
		"ZSt9terminatev", "ExitProcess", "ExitThread", "CxxThrowException", "invalid_parameter_noinfo_noreturn":
		return strings.HasPrefix(name, "__") || !strings.HasPrefix(strings.TrimLeft(name, "_"), "assert")
	}
	return strings.HasPrefix(name, "_ZSt") && (strings.Contains(name, "__throw_") || strings.Contains(name, "__glibcxx_assert_fail"))
}
