/* How a matrix product is cut into blocks, and how a block spends its shared memory. */
#pragma once

#include "model/cuda/kernel.h"

enum { RN_TILE_HEADER_BYTES = 2048, RN_MAX_STAGES = 24, RN_MAX_TILE_ROWS = 256, RN_STAGING_PAD = 8 };

/* A candidate's settings. */
typedef struct {
    int rows, columns; /* of a block's tile of the output: 64 rows for each warpgroup */
    int split;         /* blocks of a cluster that share a tile, each taking a part of the reduction */
    int a_stages, b_stages;
    int halo_pitch; /* if not 0, a tile of A has two more image rows of this many positions, and serves nine taps */
} rn_tiling;

/* A product as the tiler sees it. */
typedef struct {
    int rows, columns, repeats; /* of the output; there are `repeats` such */
    int a_tiles;                /* along the reduction */
    int halo_pitch;
    int min_columns, max_split;
} rn_product;

/* The rows of A that a stage holds, and the sizes of all that is in shared memory. */
int rn_tiling_a_rows(const rn_tiling *tiling);
int rn_tiling_a_bytes(const rn_tiling *tiling);
int rn_tiling_staging_offset(const rn_tiling *tiling);
int rn_tiling_shared_bytes(const rn_tiling *tiling);

/* Offers the tilings that could be the fastest. */
void rn_offer_tilings(rn_offers *offers, const char *name, const rn_product *product, const rn_gpu *gpu);
rn_tiling rn_tiling_of(const rn_kernel *kernel);
