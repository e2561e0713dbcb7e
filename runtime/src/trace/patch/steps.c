/* ---- The steps that copy a call's values to a record ----
 *
 * internal/trace/values writes them, and docs/internals/trace-format.md describes the record. */

enum {
    BTT_LOAD_STEP,   /* reads a number */
    BTT_NUMBER,      /* reads and records one */
    BTT_ADDRESS_OF,  /* takes the address of where it would read as the number */
    BTT_C_STRING,    /* records up to `operand` bytes at the last number, as far as a NUL */
    BTT_STRING,      /* records as many as the last number says, up to `operand`, at the number before it */
    BTT_FETCH,       /* copies `operand` bytes at the last number to the scratch space, or records that address and skips */
    BTT_SKIP_UNLESS, /* skips unless the last number is `operand` */
    BTT_SKIP,
    BTT_KEEP,  /* reads a number, and keeps it until the call returns */
    BTT_RECALL /* makes that the last number */
};

enum { BTT_IN_GENERAL, BTT_IN_VECTORS, BTT_ON_STACK, BTT_IN_SCRATCH, BTT_IN_OPERAND };

#define BTT_SCRATCH_SIZE 128

struct btt_step {
    uint8_t op, space;
    uint8_t shift, bits; /* A number is so many bits, which start so many after the offset in its space. */
    uint16_t offset, skip;
    uint64_t operand;
};

struct btt_program {
    uint32_t layout; /* 0 if it makes no record. */
    uint32_t room;   /* The most bytes that its event takes. */
    uint32_t steps;
    uint8_t uses_vectors, reads_memory;
    /* Most programs are simple: each step records the bits of a general register that its operand has, in less than 64 bytes
     * in all. Their event starts with head_size bytes of head, to which only its size need be added. Others have none. */
    uint8_t head_size, spare;
    uint8_t head[8];
};

/* What follows the point of a function whose values are wanted. The steps of both programs follow this. */
struct btt_values {
    struct btt_program arguments, result;
};

#define BTT_VALUES(point) ((const struct btt_values *)((point) + 1))

/* The state of the program at a probe. */
struct btt_scene {
    const struct btt_frame *frame;
    const struct btt_point *point;
    uint64_t vectors[2 * 8 + 1]; /* A number is read as a whole word, so one more is spare. */
};

/* Writes the field of a number: its size, and its bytes up to the last that is not zero. */
BT_INLINE uint8_t *btt_put_field(uint8_t *to, uint64_t number)
{
    size_t size = (size_t)(63 ^ __builtin_clzll(number | 1)) / 8 + (number != 0);

    *to = (uint8_t)size;
    __builtin_memcpy(to + 1, &number, sizeof number);
    return to + 1 + size;
}

BT_INLINE uint8_t *btt_put_text(const struct btt_thread *thread, uint8_t *to, uintptr_t address, size_t size, int ends_at_nul)
{
    size = btt_peek(thread, to + 1, address, size, ends_at_nul);
    *to = (uint8_t)size;
    return to + 1 + size;
}

/* What comes before a record in its event. */
#define BTT_RECORD_HEAD 5

/* Makes an event of the record that starts BTT_RECORD_HEAD bytes after it. */
BT_INLINE void btt_head_record(uint8_t *event, const uint8_t *end, int is_result)
{
    uint32_t number = BTT_RECORD + 2 * (uint32_t)(end - event - BTT_RECORD_HEAD) + (uint32_t)is_result;
    uint32_t bytes = 0x808080 | (number & 0x7f) | (number << 1 & 0x7f00) | (number << 2 & 0x7f0000) | (number << 3 & 0x7f000000);

    *event = 1;
    __builtin_memcpy(event + 1, &bytes, sizeof bytes);
}

BT_INLINE uint64_t btt_read_number(uintptr_t at, const struct btt_step *step)
{
    uint64_t number;

    __builtin_memcpy(&number, (const void *)at, sizeof number);
    return number >> step->shift << (64 - step->bits) >> (64 - step->bits);
}

/* Runs some steps, and returns the end of the fields that they have written. */
BT_PRIVATE BT_NOINLINE uint8_t *btt_interpret(const struct btt_thread *thread, const struct btt_scene *scene, const struct btt_step *step,
                                              const struct btt_step *end, uintptr_t *kept, uint8_t *to)
{
    uint8_t scratch[BTT_SCRATCH_SIZE + BTT_WORD];
    const uintptr_t spaces[] = {(uintptr_t)scene->frame->r, (uintptr_t)scene->vectors, BTT_SLOT(scene->frame, scene->point) + BTT_WORD, (uintptr_t)scratch};
    uint64_t last = 0, before = 0;

    for (; step < end; step++) {
        uintptr_t at = step->space == BTT_IN_OPERAND ? (uintptr_t)&step->operand : spaces[step->space] + step->offset;

        if (step->bits) {
            before = last;
            last = btt_read_number(at, step);
        }
        switch (step->op) {
        case BTT_NUMBER:
            to = btt_put_field(to, last);
            break;
        case BTT_ADDRESS_OF:
            last = at;
            break;
        case BTT_C_STRING:
            to = btt_put_text(thread, to, last, step->operand, 1);
            break;
        case BTT_STRING:
            to = btt_put_text(thread, to, before, last < step->operand ? last : step->operand, 0);
            break;
        case BTT_FETCH:
            if (btt_peek(thread, (uint8_t *)at, last, step->operand, 0) == step->operand) {
                *to++ = 0;
            } else {
                btt_put_field(to, last);
                *to = sizeof last;
                to += 1 + sizeof last;
                step += step->skip;
            }
            break;
        case BTT_SKIP_UNLESS:
        case BTT_SKIP:
            if (step->op == BTT_SKIP || last != step->operand)
                step += step->skip;
            break;
        case BTT_KEEP:
            *kept = last;
            break;
        case BTT_RECALL:
            last = *kept;
            break;
        }
    }
    return to;
}

BT_INLINE const struct btt_step *btt_first_step(const struct btt_values *values, int is_result)
{
    return (const struct btt_step *)(values + 1) + (is_result ? values->arguments.steps : 0);
}

/* Runs a simple program, and returns the end of its event. */
BT_INLINE uint8_t *btt_record_registers(const struct btt_frame *frame, const struct btt_values *values, int is_result, uint8_t *event)
{
    const struct btt_program *program = is_result ? &values->result : &values->arguments;
    const struct btt_step *step = btt_first_step(values, is_result), *end = step + program->steps;
    uint8_t *to = event + program->head_size;

    if (!program->layout)
        return event;
    __builtin_memcpy(event, program->head, sizeof program->head);
    for (; step < end; step++)
        to = btt_put_field(to, BTT_AT((uintptr_t)frame->r + step->offset) & step->operand);
    event[1] = (uint8_t)(0x80 + 2 * (to - event - BTT_RECORD_HEAD) + is_result);
    return to;
}

/* Runs one of a function's two programs, and returns the end of the event that it has written, if it writes one. */
BT_INLINE uint8_t *btt_run_steps(const struct btt_thread *thread, const struct btt_scene *scene, const struct btt_values *values, int is_result,
                                 uintptr_t *kept, uint8_t *event)
{
    const struct btt_program *program = is_result ? &values->result : &values->arguments;
    const struct btt_step *step = btt_first_step(values, is_result);
    uint8_t *to = event + BTT_RECORD_HEAD;
    uint32_t layout;

    if (program->head_size)
        return btt_record_registers(scene->frame, values, is_result, event);
    for (layout = program->layout; layout >= 0x80; layout >>= 7)
        *to++ = (uint8_t)(layout | 0x80);
    *to++ = (uint8_t)layout;
    to = btt_interpret(thread, scene, step, step + program->steps, kept, to);
    if (!program->layout)
        return event;
    btt_head_record(event, to, is_result);
    return to;
}
