#include "model/cuda/sm90/tiling.h"

#include <stdio.h>
#include <string.h>

#include "model/cuda/integers.h"

enum {
    SWIZZLE_BYTES = 1024,
    SM_SHARED_BYTES = 228 << 10, /* of shared memory */
    BLOCK_OVERHEAD_BYTES = 1024,
    MAX_BOX_ROWS = 1024,
    MAX_GRID = 65535,
    LONG_CYCLES = 3000,
    BYTES_A_CYCLE = 50, /* about what one SM can pull from the L2 cache */
};

/* The search for one product's tilings. */
typedef struct {
    rn_offers *offers;
    const char *name;
    const rn_product *product;
    int sms, all_sms; /* those that it may take, with `within_sms` and without */
} search;

int rn_shared_bytes_each(int resident) { return SM_SHARED_BYTES / resident / 1024 * 1024 - BLOCK_OVERHEAD_BYTES; }

static int reuse_of(const rn_tiling *tiling) { return tiling->halo_pitch ? 9 : 1; }
static bool is_persistent(const rn_tiling *tiling) { return tiling->blocks_down < tiling->row_tiles; }

/* A block with one tile of its own stages its sums over its drained pipeline; any other's pipeline still runs. */
static void lay_out(rn_tiling *tiling) {
    int stages_end =
        RN_TILE_HEADER_BYTES + tiling->a_stages * tiling->a_bytes + tiling->b_stages * tiling->columns * RN_ROW_BYTES;
    tiling->staging_offset = tiling->split > 1 || is_persistent(tiling) ? stages_end : RN_TILE_HEADER_BYTES;
    int staging_bytes = tiling->rows * (tiling->columns + RN_STAGING_PAD) * (int)sizeof(float);
    tiling->shared_bytes = rn_larger(stages_end, tiling->staging_offset + staging_bytes);
}

/* Deepens both pipelines in step while `budget` allows. Returns whether that made them deep enough to flow. */
static bool fill_stages(rn_tiling *tiling, int a_tiles, int budget) {
    int b_tiles = a_tiles * reuse_of(tiling);
    rn_tiling next = *tiling;
    for (next.b_stages = 1; next.b_stages <= rn_smaller(b_tiles, RN_MAX_STAGES); next.b_stages++) {
        next.a_stages = rn_smaller(a_tiles, tiling->halo_pitch ? 2 + next.b_stages / 18 : next.b_stages);
        lay_out(&next);
        if (next.shared_bytes > budget) break;
        *tiling = next;
    }
    return tiling->b_stages >= rn_smaller(b_tiles, tiling->rows * tiling->columns > 64 * 64 ? 2 : 3);
}

static int resident_by_registers(const rn_tiling *tiling) {
    return tiling->max_threads / (2 * tiling->rows + 32 * (RN_PRODUCER_WARPS + tiling->transposing_warps));
}

/* A cluster lies within one GPC, and those of one GPU differ in size. So large clusters leave some SMs unused. */
static bool is_resident_at_once(const rn_tiling *tiling, int blocks, int sms) {
    int by_memory = SM_SHARED_BYTES / (tiling->shared_bytes + BLOCK_OVERHEAD_BYTES);
    int unused = tiling->split > 4 ? 12 : tiling->split > 2 ? 4 : 0;
    return blocks <= rn_smaller(by_memory, resident_by_registers(tiling)) * (sms - unused);
}

/* With `most_resident`, the block asks for enough shared memory that no more than so many fit on an SM. */
static void offer(const search *s, rn_tiling tiling, int budget, int most_resident) {
    int a_tiles = rn_divide_up(s->product->a_tiles, tiling.split) * rn_divide_up(tiling.row_tiles, tiling.blocks_down);
    if (!fill_stages(&tiling, a_tiles, budget)) return;
    if (most_resident)
        tiling.shared_bytes = rn_larger(tiling.shared_bytes, rn_shared_bytes_each(most_resident + 1) + 1024);
    int blocks = tiling.blocks_down * rn_divide_up(s->product->columns, tiling.columns) * tiling.split;
    if (s->product->meeting_sms &&
        (s->product->columns % tiling.columns || !is_resident_at_once(&tiling, blocks, s->sms)))
        return;
    char persistent[32] = "";
    if (is_persistent(&tiling))
        snprintf(persistent, sizeof persistent, s->sms < s->all_sms ? " persistent on %d" : " persistent", s->sms);
    rn_candidate *candidate =
        rn_offer(s->offers, "rn50:%s%s%s%s %dx%d split %d stages %d %dK", s->name,
                 s->product->takes_sums ? " sums" : "", tiling.halo_pitch ? " halo" : "", persistent, tiling.rows,
                 tiling.columns, tiling.split, tiling.b_stages, tiling.shared_bytes >> 10);
    if (!candidate) return;
    candidate->in_turn = s->product->takes_sums;
    tiling.partial_sums = s->product->takes_sums ? tiling.blocks_down : 0;
    tiling.evicts_filters = s->product->evicts_filters;
    memcpy(candidate->settings, &tiling, sizeof tiling);
    candidate->spared = rn_larger(0, s->all_sms - blocks) / (float)s->all_sms;
}

/* Roughly how long a block keeps its SM's tensor cores or its path to the L2 cache busy. */
static int busy_cycles(const search *s, const rn_tiling *tiling) {
    int a_tiles = rn_divide_up(s->product->a_tiles, tiling->split), reuse = reuse_of(tiling);
    int multiplying = reuse * tiling->rows / 32 * rn_larger(tiling->columns, 48);
    return a_tiles * rn_larger(multiplying, (tiling->a_bytes + reuse * tiling->columns * RN_ROW_BYTES) / BYTES_A_CYCLE);
}

/* At most `most` persistent blocks down. An odd count deals a strided gradient's four kinds of tile, which differ in
 * length, round the blocks. */
static int count_persistent(const rn_product *product, int most) {
    return most - (product->repeats > 1 && most % 2 == 0);
}

/* A kernel that starts early gets its blocks placed wherever the one before has left room, so some SMs may
 * get two while others get none. For a long block that costs more than the early start gains, and timing a kernel
 * behind itself does not show it: so long blocks are made too large to pile up. Short ones stay small, which lets the
 * next kernel start beside them. */
static void offer_depths(const search *s, rn_tiling tiling, int column_tiles) {
    int waves = rn_divide_up(tiling.row_tiles * column_tiles * tiling.split, s->sms);
    int by_registers = resident_by_registers(&tiling);
    bool is_long = busy_cycles(s, &tiling) * waves > LONG_CYCLES;
    if (waves == 1) {
        offer(s, tiling, rn_shared_bytes_each(is_long ? 1 : 2), is_long);
        /* No batch norm's kernel follows, behind which the next convolution's start could hide. */
        if (is_long && s->product->meeting_sms && by_registers > 1) offer(s, tiling, rn_shared_bytes_each(2), 0);
    } else if (tiling.row_tiles <= MAX_GRID) {
        int resident = rn_smaller(waves, by_registers);
        offer(s, tiling, rn_shared_bytes_each(resident), is_long ? resident : 0);
    }
    for (int resident = rn_smaller(waves - 1, by_registers); resident >= 1 && tiling.split == 1; resident--) {
        tiling.blocks_down = count_persistent(s->product, resident * s->sms / column_tiles);
        if (tiling.blocks_down > 0) offer(s, tiling, rn_shared_bytes_each(resident), resident);
    }
}

static void offer_splits(const search *s, rn_tiling tiling) {
    const rn_product *product = s->product;
    bool smallest = tiling.rows == 64 && tiling.columns == product->min_columns;
    int most_split = rn_smaller(product->max_split, product->a_tiles),
        column_tiles = rn_divide_up(product->columns, tiling.columns);
    for (tiling.split = 1; tiling.split <= most_split; tiling.split *= 2) {
        int blocks = tiling.row_tiles * column_tiles * tiling.split;
        bool too_few = 5 * blocks < s->sms && !(smallest && 2 * tiling.split > most_split);
        bool too_many = blocks > 2 * s->sms && (tiling.split > 1 || (tiling.columns == 32 && column_tiles > 1));
        bool wasteful = product->slices > 1 && (tiling.split > 1 || 2 * blocks <= s->sms || blocks > s->sms);
        if (!too_few && !too_many && !wasteful) offer_depths(s, tiling, column_tiles);
    }
}

/* Small tiles are left out: they read more for each product, and so keep their SMs for longer. */
static void offer_within(const search *s, rn_tiling tiling) {
    const rn_product *product = s->product;
    if (tiling.rows * tiling.columns < rn_smaller(product->rows, 128) * rn_smaller(product->columns, 128) / 2) return;
    int column_tiles = rn_divide_up(product->columns, tiling.columns);
    int most_split = product->slices > 1 ? 1 : rn_smaller(product->max_split, product->a_tiles);
    for (tiling.split = 1; tiling.split <= most_split; tiling.split *= 2) {
        int most_down = s->sms / (column_tiles * tiling.split);
        if (!most_down || (most_down < tiling.row_tiles && tiling.split * product->slices > 1)) return;
        tiling.blocks_down = most_down < tiling.row_tiles ? count_persistent(product, most_down) : tiling.row_tiles;
        if (2 * tiling.blocks_down * column_tiles * tiling.split > s->sms) offer(s, tiling, rn_shared_bytes_each(1), 1);
        bool pairs_fit = product->in_pairs && tiling.split == 1 && resident_by_registers(&tiling) >= 2;
        if (!pairs_fit || 2 * most_down >= tiling.row_tiles) continue;
        tiling.blocks_down = count_persistent(product, 2 * most_down);
        offer(s, tiling, rn_shared_bytes_each(2), 2);
    }
}

void rn_offer_tilings(rn_offers *offers, const char *name, const rn_product *product, const rn_gpu *gpu) {
    static const int tiles[][2] = {{64, 32}, {64, 64}, {64, 128}, {128, 64}, {128, 128}, {256, 64}, {256, 128}};
    int all_sms = product->meeting_sms ? product->meeting_sms : gpu->sms;
    search s = {offers, name, product, product->within_sms ? product->within_sms : all_sms, all_sms};
    for (size_t i = 0; i < RS_COUNT(tiles); i++) {
        rn_tiling tiling = {.rows = tiles[i][0], .columns = tiles[i][1], .halo_pitch = product->halo_pitch};
        tiling.slices = product->slices;
        tiling.blocks_down = tiling.row_tiles =
            rn_divide_up(product->rows, tiling.rows) * product->repeats * product->slices;
        tiling.max_threads = product->a_in_registers && tiling.columns == 128 ? RN_FEWER_THREADS : RN_MAX_THREADS;
        int spare_warps = (tiling.max_threads - 2 * tiling.rows) / 32 - RN_PRODUCER_WARPS;
        if (product->transposed) tiling.transposing_warps = rn_smaller(spare_warps, tiling.rows / 16);
        if (spare_warps < 0) continue;
        tiling.a_rows = tiling.rows + (tiling.halo_pitch ? 2 * tiling.halo_pitch + 2 : 0);
        tiling.a_bytes = rn_divide_up(tiling.a_rows * RN_ROW_BYTES, SWIZZLE_BYTES) * SWIZZLE_BYTES;
        bool half_empty = (tiling.rows > 64 && tiling.rows >= 2 * product->rows) ||
                          (tiling.columns > product->min_columns && tiling.columns >= 2 * product->columns);
        if (tiling.columns < product->min_columns || half_empty || tiling.a_rows > MAX_BOX_ROWS) continue;
        if (product->within_sms) {
            offer_within(&s, tiling);
        } else {
            offer_splits(&s, tiling);
        }
    }
}

rn_tiling rn_tiling_of(const rn_kernel *kernel) {
    rn_tiling tiling;
    memcpy(&tiling, kernel->candidate.settings, sizeof tiling);
    return tiling;
}
