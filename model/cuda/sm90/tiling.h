/* How a matrix product is cut into blocks, and how a block spends its shared memory. */
#pragma once

#include "model/cuda/kernel.h"

enum { RN_TILE_HEADER_BYTES = 1024, RN_MAX_STAGES = 20, RN_MAX_TILE_ROWS = 256, RN_STAGING_PAD = 8 };
/* On an SM. The first keeps a thread to 96 registers, so that two blocks of two warpgroups fit. The second allows 128,
 * which the widest tiles need if A passes through them. */
enum { RN_MAX_THREADS = 640, RN_FEWER_THREADS = 512 };
enum { RN_ROW_BYTES = 128, RN_PRODUCER_WARPS = 2 };

/* A candidate's settings. */
typedef struct {
    int partial_sums;  /* for a batch norm, one from each block down; or 0. It comes first: see partial_sums.cuh */
    int rows, columns; /* of a tile of the output: 64 rows for each warpgroup */
    int split;         /* split-K within a cluster: so many blocks share a tile's reduction */
    int slices;        /* split-K through the workspace: so many tiles share it, and a second kernel adds them */
    int row_tiles;     /* counting every slice's and repeat's */
    int blocks_down;   /* if fewer than row_tiles, blocks are persistent, and take the tiles of a column in turn */
    int halo_pitch;    /* if not 0, a tile of A has two more image rows of this many positions, and serves nine taps */
    int a_rows, a_bytes; /* of a stage */
    int a_stages, b_stages;
    int transposing_warps, max_threads;
    int staging_offset, shared_bytes;
    int evicts_filters; /* the L2 cache drops them first */
} rn_tiling;

/* A product as the tiler sees it. */
typedef struct {
    int rows, columns, repeats; /* of the output; there are `repeats` such */
    int slices, a_tiles;        /* the slices of the reduction, and the length of each */
    int halo_pitch;
    int min_columns, max_split;
    bool transposed; /* B is, in shared memory, by more warps */
    bool a_in_registers;
    bool takes_sums; /* for a batch norm */
    bool evicts_filters;
    int meeting_sms; /* if not 0, the blocks wait for each other, and must all fit on so many SMs at once */
    int within_sms;  /* if not 0, the blocks take at most so many SMs, and leave the others to other streams */
    bool in_pairs;   /* two of them may then share an SM */
} rn_product;

/* The most that each of `resident` blocks on an SM can have. */
int rn_shared_bytes_each(int resident);

/* Offers the tilings that could be the fastest. */
void rn_offer_tilings(rn_offers *offers, const char *name, const rn_product *product, const rn_gpu *gpu);
rn_tiling rn_tiling_of(const rn_kernel *kernel);
