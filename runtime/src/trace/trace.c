/* ---- Recording calls ----
 *
 * The hooks of -finstrument-functions keep a stack of each thread's open calls,
 * and write a few bytes for each entry and exit into a shared mapping. That is a
 * part of the file named by BACKTRAIL_TRACE, or memory that `backtrail trace
 * record` drains. Either way it outlives the process.
 *
 * A site is one way into a function; events name it by a number. A chunk is a buffer
 * of events or definitions, and a stream is the chunks of one thread, in order. A writer
 * is a thread's place in its chunk and in its stack of calls. A call's slot is the word
 * of the machine's stack that holds its return address.
 */

#if defined(_WIN32) || defined(BACKTRAIL_NO_TRACE)

BT_PUBLIC void backtrail_trace_enable(void) {}
BT_PUBLIC void backtrail_trace_disable(void) {}

#else

#include <dlfcn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "format.h"
#include "clock.c"
#include "state.h"
#include "task.c"
#include "file.c"
#include "recorder.c"
#include "stream.c"
#include "binding.c"
#include "sites.c"
#include "process.c"
#include "modules.c"
#include "thread.c"
#include "nesting.c"
#include "writer.c"
#include "hooks.c"

#endif
