#include "model/cuda/hopper/tiling.h"

#include <string.h>

enum {
    ROW_BYTES = 128,
    SWIZZLE_BYTES = 1024,
    PROCESSOR_BYTES = 228 << 10, /* of shared memory, of which each block costs 1 KiB more than it asks for */
    MAX_BOX_ROWS = 1024,
    MAX_GRID = 65535,
};

static int smaller(int a, int b) { return a < b ? a : b; }
static int ceil_div(int a, int b) { return (a + b - 1) / b; }

int rn_tiling_a_rows(const rn_tiling *tiling) {
    return tiling->rows + (tiling->halo_pitch ? 2 * tiling->halo_pitch + 2 : 0);
}

int rn_tiling_a_bytes(const rn_tiling *tiling) {
    return ceil_div(rn_tiling_a_rows(tiling) * ROW_BYTES, SWIZZLE_BYTES) * SWIZZLE_BYTES;
}

static int stages_end(const rn_tiling *tiling) {
    return RN_TILE_HEADER_BYTES + tiling->a_stages * rn_tiling_a_bytes(tiling) +
           tiling->b_stages * tiling->columns * ROW_BYTES;
}

/* A lone block stages its sums over its drained pipeline. In a cluster they may arrive while it still runs. */
int rn_tiling_staging_offset(const rn_tiling *tiling) {
    return tiling->split > 1 ? stages_end(tiling) : RN_TILE_HEADER_BYTES;
}

int rn_tiling_shared_bytes(const rn_tiling *tiling) {
    int end = rn_tiling_staging_offset(tiling) + tiling->rows * (tiling->columns + RN_STAGING_PAD) * (int)sizeof(float);
    return end > stages_end(tiling) ? end : stages_end(tiling);
}

/* Deepens both pipelines in step while `budget` allows. Returns whether that made them deep enough to flow. */
static bool fill_stages(rn_tiling *tiling, int a_tiles, int budget) {
    int reuse = tiling->halo_pitch ? 9 : 1, b_tiles = a_tiles * reuse;
    rn_tiling next = *tiling;
    for (next.b_stages = 1; next.b_stages <= smaller(b_tiles, RN_MAX_STAGES); next.b_stages++) {
        next.a_stages = smaller(a_tiles, reuse > 1 ? 2 + next.b_stages / 18 : next.b_stages);
        if (rn_tiling_shared_bytes(&next) > budget) break;
        *tiling = next;
    }
    return tiling->b_stages >= smaller(b_tiles, 2);
}

static void offer_depths(rn_offers *offers, const char *name, rn_tiling shape, int a_tiles, int waves) {
    /* Blocks that share a processor hide each other's start and end, and leave room for the next kernel's start.
     * Registers allow four with one warpgroup, and two with two. */
    int most = smaller(waves > 1 ? waves + 1 : 2, shape.rows == 64    ? 4
                                                  : shape.rows == 128 ? 2 + (shape.columns < 128)
                                                                      : 1);
    for (int resident = most; resident >= (waves > 2 && most > 1 ? 2 : 1); resident--) {
        rn_tiling tiling = shape;
        if (!fill_stages(&tiling, ceil_div(a_tiles, shape.split), PROCESSOR_BYTES / resident - 1024)) continue;
        rn_candidate *candidate =
            rn_offer(offers, "rn50:%s%s %dx%d split %d stages %d", name, shape.halo_pitch ? " halo" : "", shape.rows,
                     shape.columns, shape.split, tiling.b_stages);
        if (candidate) memcpy(candidate->settings, &tiling, sizeof tiling);
    }
}

void rn_offer_tilings(rn_offers *offers, const char *name, const rn_product *product, const rn_gpu *gpu) {
    static const int tiles[][2] = {{64, 32}, {64, 64}, {64, 128}, {128, 64}, {128, 128}, {256, 64}, {256, 128}};
    for (size_t i = 0; i < RS_COUNT(tiles); i++) {
        rn_tiling shape = {.rows = tiles[i][0], .columns = tiles[i][1], .halo_pitch = product->halo_pitch};
        bool smallest = shape.rows == 64 && shape.columns == product->min_columns;
        int row_tiles = ceil_div(product->rows, shape.rows) * product->repeats;
        bool half_empty = (shape.rows > 64 && shape.rows >= 2 * product->rows) ||
                          (shape.columns > product->min_columns && shape.columns >= 2 * product->columns);
        if (shape.columns < product->min_columns || half_empty || row_tiles > MAX_GRID ||
            rn_tiling_a_rows(&shape) > MAX_BOX_ROWS)
            continue;
        int most_split = smaller(product->max_split, product->a_tiles);
        for (shape.split = 1; shape.split <= most_split; shape.split *= 2) {
            int blocks = row_tiles * ceil_div(product->columns, shape.columns) * shape.split;
            bool too_few = 5 * blocks < gpu->processors && !(smallest && 2 * shape.split > most_split);
            bool too_many =
                blocks > 2 * gpu->processors && (shape.split > 1 || shape.columns == 32) && product->columns > 32;
            if (!too_few && !too_many)
                offer_depths(offers, name, shape, product->a_tiles, ceil_div(blocks, gpu->processors));
        }
    }
}

rn_tiling rn_tiling_of(const rn_kernel *kernel) {
    rn_tiling tiling;
    memcpy(&tiling, kernel->candidate.settings, sizeof tiling);
    return tiling;
}
