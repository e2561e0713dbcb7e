/* ---- Tracing a program that has no hooks: see docs/internals/patching.md ----
 *
 * The recorder plans the patches, and internal/trace/patch defines their terms. This part
 * applies them, and has the hooks that their probes call. It is only ever preloaded.
 *
 * A probe may come between any two instructions, so a hook must keep every register. Assembly saves the
 * general ones, and no code of ours is compiled to use the others. The C library is not so careful: it
 * is called only through btt_aside.
 */

#if defined(BTT_PATCHING) && defined(__GLIBC__) && !defined(__UCLIBC__)

#include <sched.h>
#include <sys/auxv.h>

/* What a probe gives its hook. */
struct btt_point {
    uintptr_t function;
    uintptr_t from; /* The call site, if that is not the return address. */
    int32_t slot;   /* To add to the slot that a function would have if it began here. */
    uint32_t flags;
};

/* An imported one is for a call into a library, or for where that returns to. */
enum { BTT_POINT_INEXACT = 1, BTT_POINT_IMPORTED = 2 };

#define BTT_SLOT(frame, point) (BTT_FRAME_SLOT(frame) + (uintptr_t)(intptr_t)(point)->slot)
#define BTT_SMALLEST_PAGE 4096

/* A function that is written in assembly, and one that only assembly calls. */
#define BTT_IN_ASSEMBLY __attribute__((visibility("hidden")))
#define BTT_FROM_ASSEMBLY __attribute__((visibility("hidden"), used))

#define BTT_BEGIN(name) ".pushsection .text\n.p2align 4\n.globl " name "\n.hidden " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n"
#define BTT_END(name) ".cfi_endproc\n.size " name ", . - " name "\n.popsection\n"

typedef void btt_work(void *argument);

BTT_IN_ASSEMBLY void btt_run_on_stack(btt_work *work, void *argument, void *top);

/* The CPU's file has struct btt_frame with its macros, btt_raw_syscall, btt_copy_vectors, btt_keep_vectors, and an entry for each hook. */
#include "../../cpu/probes.h"

#include "aside.c"
#include "peek.c"
#include "steps.c"
#include "values.c"
#include "probes.c"
#include "enter.c"
#include "leave.c"
#include "unwinders.c"
#include "loader.c"

#elif defined(BTT_PATCHING)

BT_PRIVATE int btt_each_image(btt_image_visitor *visit, void *data) { return dl_iterate_phdr(visit, data); }
BT_PRIVATE void btt_release_stubs(void) {}

#endif
