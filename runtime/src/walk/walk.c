#include "walk.h"
#include "memory.c"
#include "path.c"
#if defined(BT_ARM)
#include "arm.c"
#include "thumb.c"
#elif defined(BT_ARM64)
#include "arm64.c"
#else
#include "x86.c"
#endif
#include "follow.c"
#if defined(BT_ARM)
#include "exidx.c"
#elif defined(BT_AMD64) && defined(_WIN32)
#include "pdata.c"
#else
#define BT_USES_EH_FRAME
#include "ehframe.c"
#include "cfi.c"
#include "cache.c"
#endif
#include "step.c"
#include "start.c"
