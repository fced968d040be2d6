/* How a matrix product is cut into blocks, and how a block spends its shared memory. */
#pragma once

#include "model/cuda/kernel.h"

enum { RN_TILE_HEADER_BYTES = 1024, RN_MAX_STAGES = 20, RN_MAX_TILE_ROWS = 256, RN_STAGING_PAD = 8 };
enum { RN_ROW_BYTES = 128, RN_FEEDING_WARPS = 2 };

/* A candidate's settings. */
typedef struct {
    int rows, columns; /* of a tile of the output: 64 rows for each warpgroup */
    int split;         /* blocks of a cluster that share a tile, each taking a part of the reduction */
    int groups;        /* tiles that each take a part of the reduction too, and are added by a second kernel */
    int row_tiles;     /* counting every group's and repeat's */
    int blocks_down;   /* if fewer than row_tiles, blocks are persistent, and take the tiles of a column in turn */
    int halo_pitch;    /* if not 0, a tile of A has two more image rows of this many positions, and serves nine taps */
    int a_rows, a_bytes; /* of a stage */
    int a_stages, b_stages;
    int transposing_warps;
    int staging_offset, shared_bytes;
} rn_tiling;

/* A product as the tiler sees it. */
typedef struct {
    int rows, columns, repeats; /* of the output; there are `repeats` such */
    int groups, a_tiles;        /* the parts of the reduction, and the length of each */
    int halo_pitch;
    int min_columns, max_split;
    bool turned_over; /* in shared memory, by more warps */
    bool summing;     /* each block leaves a part of a batch norm's sums */
} rn_product;

/* The most that each of `resident` blocks on a processor can have. */
int rn_shared_bytes_each(int resident);

/* Offers the tilings that could be the fastest. */
void rn_offer_tilings(rn_offers *offers, const char *name, const rn_product *product, const rn_gpu *gpu);
rn_tiling rn_tiling_of(const rn_kernel *kernel);
