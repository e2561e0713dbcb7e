/* ---- The CPUs whose programs can be patched: trace/patch/patch.c says what each file holds. ---- */

#ifdef __x86_64__
#include "probe_x86.c"
#else
#include "probe_arm64.c"
#endif
