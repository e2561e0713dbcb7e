/* backtrail: lets a program report its own stack. Compile backtrail.c with it. */
#ifndef BACKTRAIL_H
#define BACKTRAIL_H

#ifdef __cplusplus
extern "C" {
#endif

/* Reports crashes on standard error, in a form that `backtrail decode` reads.
 * Given a folder, also writes a minidump there for `backtrail core`; NULL writes
 * none. Call it early. Returns 0, or -1 with errno set. */
int backtrail_install(const char *dump_dir);

/* Stores up to max return addresses, the caller's first, and returns how many.
 * Safe in a signal handler. */
int backtrail_capture(void **pcs, int max);

/* Writes the caller's stack to a file descriptor, as text that
 * `backtrail decode` reads. Safe in a signal handler. */
void backtrail_print(int fd);

/* Resume and pause the recording of calls, in a program built with
 * -finstrument-functions. */
void backtrail_trace_enable(void);
void backtrail_trace_disable(void);

#ifdef __cplusplus
}
#endif

#endif
