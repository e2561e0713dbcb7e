/* The backtrail runtime: see backtrail.h. It needs only the C library, and builds
 * as C99 or C++. `backtrail runtime DIR` wrote this file; do not edit it. */
#include "prelude.h"

#ifdef _WIN32
#else
#endif
#include "trace/trace.c"
