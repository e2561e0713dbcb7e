/* ---- Streams of chunks, wherever they go. All of this needs the lock. ---- */

/* In a file chunks start small, since most threads make few calls. */
#define BTT_SMALLEST_CHUNK 1024

BTT_COLD void btt_name_chunk(struct btt_chunk *chunk) { prctl(PR_GET_NAME, chunk->name, 0, 0, 0); }

/* Returns a stream's next chunk, with room for at least some bytes, or NULL. */
BTT_COLD struct btt_chunk *btt_take_chunk(struct btt_stream *stream, uint32_t kind, uint32_t thread, size_t least)
{
    uint32_t size = stream->next_size ? stream->next_size : BTT_SMALLEST_CHUNK;
    struct btt_chunk *chunk;

    while (size < sizeof *chunk + least)
        size *= 2;
    if (btt.failed || !(chunk = btt.arena ? btt_arena_take(stream->chunks == 0) : btt_file_take(size)))
        return NULL;
    stream->next_size = size < BTT_LARGEST_CHUNK ? 2 * size : size;
    if (!stream->id)
        stream->id = btt_new_id();
    chunk->stream = BT_LITTLE32(stream->id);
    chunk->sequence = BT_LITTLE32(stream->chunks++);
    chunk->process = BT_LITTLE32(btt.process);
    chunk->thread = BT_LITTLE32(thread);
    btt_name_chunk(chunk);
    BTT_STORE(chunk->kind, BT_LITTLE32(kind));
    if (btt.arena)
        __sync_fetch_and_or(btt_arena_state(chunk), BTT_HELD_BY_RECORDER);
    return chunk;
}

/* Says that nothing from end on belongs to the chunk. */
BTT_COLD void btt_seal_chunk(struct btt_chunk *chunk, const uint8_t *end)
{
    BTT_STORE(chunk->sealed, BT_LITTLE32((uint32_t)(end - BTT_BYTES(chunk)) + 1));
    if (btt.arena)
        __sync_fetch_and_add(&btt.arena->backlog, 1);
}

/* Says that no hook will touch a sealed chunk again. */
BTT_COLD void btt_release_chunk(struct btt_chunk *chunk)
{
    if (btt.arena)
        __sync_fetch_and_and(btt_arena_state(chunk), ~(uint32_t)BTT_HELD_BY_WRITER);
    else
        btt_file_release(chunk);
}

/* A definition is built here, then handed to btt_define with its end. */
static uint8_t btt_definition[BTT_PATH_MAX + 256];

BTT_COLD void btt_define(uint32_t tag, const uint8_t *end)
{
    size_t size = (size_t)(end - btt_definition), need = size + 2 * BTT_MAX_NUMBER;
    struct btt_chunk *chunk = btt.definitions_chunk;

    if (chunk && sizeof *chunk + BT_LITTLE32(chunk->used) + need > BT_LITTLE32(chunk->size)) {
        btt_seal_chunk(chunk, BTT_BYTES(chunk) + BT_LITTLE32(chunk->used));
        btt_release_chunk(chunk);
        chunk = NULL;
    }
    if (!chunk && !(chunk = btt.definitions_chunk = btt_take_chunk(&btt.definitions, BTT_DEFINITIONS, 0, need))) {
        if (!btt.failed)
            btt_fail(BTT_FLAG_OVERRUN);
        return;
    }
    end = btt_put_bytes(btt_put_number(BTT_BYTES(chunk) + BT_LITTLE32(chunk->used), tag), btt_definition, size);
    BTT_STORE(chunk->used, BT_LITTLE32((uint32_t)(end - BTT_BYTES(chunk))));
}
