/* ---- Packing a deep stack ----
 *
 * A recursion fills megabytes with frames whose words repeat, or change by steady
 * steps. So a word is predicted from those one and two periods before it, and only
 * the words that differ from that are stored. */

#define BT_MAX_PERIOD 1024u
#define BT_MAX_PACKED (4u << 20)

BT_PRIVATE int bt_is_predicted(const bt_loose_word *words, size_t i, size_t period)
{
    return words[i] == (i >= period ? 2 * words[i - period] : 0) - (i >= 2 * period ? words[i - 2 * period] : 0);
}

/* Returns the period that predicts a sample best. */
BT_PRIVATE size_t bt_best_period(const bt_loose_word *words, size_t count)
{
    const size_t first = 2 * BT_MAX_PERIOD, end = count < 2 * first ? count : 2 * first;
    size_t best = 1, fewest = end, period, misses, i;
    for (period = 1; period <= BT_MAX_PERIOD && fewest > 0; period++) {
        for (misses = 0, i = first; i < end && misses < fewest; i++)
            misses += !bt_is_predicted(words, i, period);
        if (misses < fewest) {
            fewest = misses;
            best = period;
        }
    }
    return best;
}

BT_PRIVATE void bt_emit_packed(uintptr_t start, uintptr_t end)
{
    const bt_loose_word *words = (const bt_loose_word *)start;
    size_t count = (end - start) / BT_WORD, period = bt_best_period(words, count), i = 0, predicted, stored;
    uint32_t limit = bt_file.size + BT_MAX_PACKED;
    BT_EMIT64(start, 8);
    bt_emit32(BT_WORD);
    bt_emit32(period);
    while (i < count && bt_file.size < limit) {
        for (predicted = 0; i < count && predicted < 0xffff && bt_is_predicted(words, i, period); i++)
            predicted++;
        for (stored = 0; i < count && stored < 0xffff && !bt_is_predicted(words, i, period); i++)
            stored++;
        bt_emit32(BT_HALVES(predicted, stored));
        bt_emit_memory((uintptr_t)(words + i - stored), stored * BT_WORD);
    }
}
