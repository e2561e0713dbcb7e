/* The backtrail runtime: see backtrail.h. It needs only the C library, and builds
 * as C99 or C++. `backtrail runtime DIR` wrote this file; do not edit it. */
#include "prelude.h"

#include "text.c"
#include "walk/walk.h"
#include "dump/output.c"
#include "walk/walk.c"
#ifdef _WIN32
#include "windows/system.c"
#include "windows/modules.c"
#else
#include "linux/system.c"
#include "linux/index.c"
#include "linux/modules.c"
#include "linux/context.c"
#endif
#include "layout.c"
#include "print.c"
#include "dump/pack.c"
#include "dump/dump.c"
#ifdef _WIN32
#include "windows/dump.c"
#include "windows/report.c"
#include "windows/handler.c"
#else
#include "linux/dump.c"
#include "linux/report.c"
#include "linux/handler.c"
#include "linux/threads.c"
#include "linux/install.c"
#endif
#include "trace/trace.c"
