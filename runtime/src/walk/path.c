/* ---- A model of the CPU that follows only what instructions do to the stack ----
 *
 * It runs in two ways: forward from a frame, on its real registers and memory, or
 * from a function's entry, on made-up values that show where each register goes. */

/* What an instruction does to the flow of control. */
enum {
    BT_NEXT,
    BT_JUMP,     /* to the target */
    BT_BRANCH,   /* to the target, or on */
    BT_CALL,     /* of the target, if that is not 0 */
    BT_RETURN,   /* to the target, if that is not 0 */
    BT_LEAVE,    /* a jump to another function, as in a PLT: the target, if that is not 0 */
    BT_INDIRECT, /* a switch, or a tail call through a pointer */
    BT_STOP
};

#define BT_ENTRY_SP ((uintptr_t)0x7f000000)
#define BT_ENTRY_VALUE(n) ((uintptr_t)0x7fee0000 + 16 * (n))

/* What a path has been through. */
enum { BT_CALLED = 1, BT_POPPED_LR = 2, BT_REUSED_LR = 4 };

/* The part of a path's state that is not in its registers. */
typedef struct {
    uint8_t spills, history;
    uint8_t it_state; /* Thumb-2's */
    uint8_t skipping; /* an ARM condition that is taken to be false, plus one */
} bt_marks;

/* A path to come back to. */
typedef struct {
    uintptr_t pc, sp, kept[BT_COUNT(bt_kept)];
    uint32_t known;
    bt_marks marks;
} bt_fork;

typedef struct {
    bt_walk *walk;
    int from_entry;
    bt_frame state;
    bt_marks marks;
    uintptr_t target;
    /* The stores that matter, oldest first. An unknown value is 0. */
    struct { uintptr_t address, value; } spills[12];
    bt_fork forks[1024 / sizeof(bt_fork)];
    size_t fork_top, fork_count, steps;
    uintptr_t lowest, highest; /* of the jumps that were visited */
    uint8_t visited[256];
    int keep_oldest; /* of too many forks, and not the newest */
    int unsure;      /* some path could not be followed */
    int imported;    /* some path went through a PLT's slot */
} bt_path;

/* Each CPU supplies these. bt_execute moves the pc to the next instruction, and
 * returns the flow. bt_call_before says whether a call ends at an address, and
 * gives its target or 0. bt_entry_at returns a function's entry if the instruction
 * that saves its return address or frame pointer is at an address. */
BT_PRIVATE int bt_execute(bt_path *path);
BT_PRIVATE int bt_call_before(bt_walk *walk, uintptr_t pc, uintptr_t *target);
BT_PRIVATE uintptr_t bt_entry_at(uintptr_t pc);

/* See follow.c. */
BT_PRIVATE int bt_advance(bt_path *path, uintptr_t goal);

BT_PRIVATE void bt_forget(bt_path *path, unsigned n)
{
    path->state.known &= ~BT_BIT(n);
}

/* Sets one register to another plus a number. */
BT_PRIVATE void bt_add(bt_path *path, unsigned to, unsigned from, uintptr_t number)
{
    bt_set(&path->state, to, path->state.r[from % BT_REGISTERS] + number, from < BT_REGISTERS && BT_KNOWS(&path->state, from));
}

BT_PRIVATE int bt_is_kept(unsigned n)
{
    size_t i;
    for (i = 0; i < BT_COUNT(bt_kept); i++)
        if (bt_kept[i] == n)
            return 1;
    return 0;
}

BT_PRIVATE uintptr_t bt_value(const bt_path *path, unsigned n)
{
    return n < BT_REGISTERS && BT_KNOWS(&path->state, n) ? path->state.r[n] : 0;
}

BT_PRIVATE void bt_store(bt_path *path, unsigned n, unsigned base, uintptr_t offset)
{
    uintptr_t value = bt_value(path, n);
    int matters = bt_is_kept(n) || (path->from_entry && value >> 16 == BT_ENTRY_VALUE(0) >> 16);
#ifdef BT_SECOND_LINK
    matters |= n == BT_SECOND_LINK;
#endif
    if (matters && base == BT_SP && BT_KNOWS(&path->state, BT_SP) && path->marks.spills < BT_COUNT(path->spills)) {
        path->spills[path->marks.spills].address = path->state.r[BT_SP] + offset;
        path->spills[path->marks.spills++].value = value;
    }
}

#ifdef BT_LR
/* Sets one register to another, plus or minus a third. */
BT_PRIVATE void bt_add_register(bt_path *path, unsigned to, unsigned from, unsigned other, int subtracts)
{
    if (BT_KNOWS(&path->state, other))
        bt_add(path, to, from, subtracts ? 0 - path->state.r[other] : path->state.r[other]);
    else
        bt_forget(path, to);
}

/* Pushing the link register after a call has used it shows a path that ran on, past
 * a call that never returns, into a prologue. */
BT_PRIVATE int bt_lost_link(const bt_path *path)
{
    return path->marks.history == BT_CALLED && !BT_KNOWS(&path->state, BT_LR);
}
#endif

/* Returns a word of the stack, or 0. Any other memory may have changed on the way. */
BT_PRIVATE uintptr_t bt_peek(bt_path *path, unsigned base, uintptr_t offset)
{
    uintptr_t address = bt_value(path, base) + offset, value = 0;
    size_t i = path->marks.spills;
    if ((base != BT_SP && !bt_is_kept(base)) || !BT_KNOWS(&path->state, base))
        return 0;
    while (i-- > 0)
        if (path->spills[i].address == address)
            return path->spills[i].value;
    if (!path->from_entry && address >= path->walk->frame.r[BT_SP])
        bt_fetch(path->walk, address, &value);
    return value;
}

BT_PRIVATE void bt_load(bt_path *path, unsigned n, uintptr_t value)
{
    bt_set(&path->state, n, value, value != 0);
#ifdef BT_LR
    if (n == BT_LR)
        path->marks.history |= BT_POPPED_LR;
#endif
}

#ifdef BT_RETURNS_BY_LINK
/* Only a kept register gets a value, since the stores of the others were not noted. */
BT_PRIVATE void bt_load_register(bt_path *path, unsigned n, unsigned base, uintptr_t offset)
{
    bt_load(path, n, bt_is_kept(n) ? bt_peek(path, base, offset) : 0);
}

/* Returns the flow. */
BT_PRIVATE int bt_store_register(bt_path *path, unsigned n, unsigned base, uintptr_t offset)
{
    bt_store(path, n, base, offset);
    return n == BT_LR && base == BT_SP && bt_lost_link(path) ? BT_STOP : BT_NEXT;
}
#endif

/* Keeps a path for later. When there are too many, one is lost. */
BT_PRIVATE void bt_fork_at(bt_path *path, const bt_frame *state, bt_marks marks, uintptr_t pc)
{
    bt_fork *fork = &path->forks[path->fork_top];
    size_t i;
    if (path->fork_count < BT_COUNT(path->forks)) {
        path->fork_count++;
    } else {
        path->unsure = 1;
        if (path->keep_oldest)
            return;
    }
    if (++path->fork_top == BT_COUNT(path->forks))
        path->fork_top = 0;
    fork->pc = pc;
    fork->sp = state->r[BT_SP];
    fork->known = state->known;
    fork->marks = marks;
    for (i = 0; i < BT_COUNT(bt_kept); i++)
        fork->kept[i] = state->r[bt_kept[i]];
}

BT_PRIVATE int bt_resume(bt_path *path)
{
    const bt_fork *fork;
    size_t i;
    if (path->fork_count == 0)
        return 0;
    path->fork_count--;
    path->fork_top = (path->fork_top > 0 ? path->fork_top : BT_COUNT(path->forks)) - 1;
    fork = &path->forks[path->fork_top];
    path->state.pc = fork->pc;
    path->state.known = 0;
    path->marks = fork->marks;
    bt_set(&path->state, BT_SP, fork->sp, BT_KNOWS(fork, BT_SP));
    for (i = 0; i < BT_COUNT(bt_kept); i++)
        bt_set(&path->state, bt_kept[i], fork->kept[i], BT_KNOWS(fork, bt_kept[i]));
    return 1;
}

/* Reports whether a jump is met for the first time. Distant ones share a bit. */
BT_PRIVATE int bt_first_visit(bt_path *path, uintptr_t pc)
{
    size_t bit = (pc >> 1) % (8 * sizeof path->visited);
    path->lowest = path->lowest - 1 < pc ? path->lowest : pc;
    path->highest = path->highest > pc ? path->highest : pc;
    if (path->visited[bit / 8] >> bit % 8 & 1) {
        path->unsure |= path->highest - path->lowest >= 16 * sizeof path->visited;
        return 0;
    }
    path->visited[bit / 8] |= (uint8_t)(1 << bit % 8);
    return 1;
}

BT_PRIVATE void bt_start_path(bt_path *path, bt_walk *walk, uintptr_t entry)
{
    size_t i;
    memset(path, 0, sizeof *path);
    path->walk = walk;
    if (entry == 0) {
        path->state = walk->frame;
        path->marks.history = walk->frame.exact ? 0 : BT_CALLED;
        return;
    }
    path->from_entry = 1;
    path->state.pc = entry;
    bt_set(&path->state, BT_SP, BT_ENTRY_SP, 1);
    for (i = 0; i < BT_COUNT(bt_kept); i++)
        bt_set(&path->state, bt_kept[i], BT_ENTRY_VALUE(bt_kept[i]), 1);
}
