#include "memory.c"
#include "path.c"
#include "../cpu/cpus.h"
#include "follow.c"
#if BT_TABLES == BT_EXIDX
#include "exidx.c"
#elif BT_TABLES == BT_PDATA
#include "../cpu/pdata.c"
#else
#include "ehframe.c"
#include "cfi.c"
#ifndef BT_COMPACT
#include "cache.c"
#endif
#endif
#include "step.c"
#include "start.c"
