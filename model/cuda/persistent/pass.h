/* What the host tells the persistent kernel (sm90/persistent.cu). Each block has a program of its own: a list of
 * passes, with every address worked out. A pass multiplies one patch of a layer's input by one box of its filters. A
 * layer takes one pass, or more if it has a projection or its patch is too large, and the last one writes the block's
 * tile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    RN_PASS_WARPS = 8, /* that multiply; as many others move activations */
    RN_PASS_THREADS = 32 * RN_PASS_WARPS,
    RN_PASS_LOADS = 14,     /* packs that a thread has in flight */
    RN_PASS_SLICES = 9,     /* of the reduction, at most: the taps of a 3x3, or runs of channels of a 1x1 */
    RN_SLICE_FRAGMENTS = 4, /* of 8 filters x 16 channels, that a warp holds for each slice */
    RN_BOX_CHANNELS = 64,   /* in a swizzled row of filters */
    RN_POOLED_CHANNELS = 64,
    RN_RECIPROCAL_BITS = 20,
    /* Shared memory holds zeros, an mbarrier for each pass, the program, a patch, the sums, and boxes of filters. */
    RN_ZERO_BYTES = 256,
    RN_STEM_SHARED_BYTES = 72 << 10, /* which it borrows behind the program */
    RN_LONGEST_PROGRAM = 166,        /* passes: they leave room for the largest patch, sums and box */
    RN_PROGRAM_SHARED_BYTES = 227 << 10,
};

/* A warp's share of a tile, in fragments of 16 pixels and of 8 filters. */
#define RN_WARP_SHAPES(X) X(1, 1) X(2, 1) X(1, 2) X(2, 2) X(1, 4) X(2, 4)
#define RN_WARP_SHAPE(pixel_fragments, filter_fragments) (8 * (pixel_fragments) + (filter_fragments))
enum { RN_PASS_END, RN_PASS_POOL }; /* the other kinds of pass are warp shapes */

/* The ways to end a layer: the warps that split its reduction, and the most words that a thread writes. */
#define RN_ENDINGS(X) X(1, 8) X(1, 4) X(2, 4) X(2, 2) X(4, 2) X(4, 1) X(8, 1)
#define RN_ENDING(splits, few_words, residual)                                                                         \
    (2 + 4 * (((splits) > 1) + ((splits) > 2) + ((splits) > 4)) + 2 * (few_words) + (residual))
enum { RN_NO_ENDING, RN_PLAIN_ENDING }; /* the layer has more passes; it is the last, with no ReLU and no tags */
enum { RN_MOST_WORDS = 8 };

/* Pixels that are numbered row by row. Pitches are in bytes. */
typedef struct {
    int pixels, columns;
    int reciprocal; /* of `columns`, in fixed point */
    int pixel_pitch;
    int row_gap; /* from the end of a row to the start of the next */
} rn_rectangle;

/* The part of the input that a tile reads, without the padding. With the padding, its pixel (y, x) lies in shared
 * memory at origin + y * row_pitch + x * 16 * packs + 16 * ((y >> halved) * the tile's columns + (x >> halved)). The
 * last term puts the same tap of eight neighbouring outputs into different banks. */
typedef struct {
    int origin, row_pitch, packs_log2;
    int halved;                /* 1 for a 3x3 of stride 2 */
    int top, left;             /* the padding before it */
    int last_row, last_column; /* where the last window without padding after it starts */
} rn_patch;

/* How threads load a patch. Together they cover one rectangle, a pack each, and every load moves that rectangle. */
typedef struct {
    const char *source;
    uint32_t loads; /* a bit for each */
    rn_rectangle area;
    int edge_rows, edge_columns;       /* of the rectangle, that lie in the patch at its lower and its right edge */
    uint32_t lower_loads, right_loads; /* the loads at those edges */
    uint16_t from[16], to[16];         /* each load's move, in packs */
} rn_gather;

/* A box of filters, and their biases right behind it. */
typedef struct {
    const char *bias;
    int map, first_filter, first_row; /* a row is RN_BOX_CHANNELS channels */
    int at, bytes, bias_bytes;
    int after; /* the copy starts once this pass's operands are in place; -1: at once */
} rn_box;

/* How the warps share a pass, and where each leaves its sums: in planes of [pixel][8 filters], as float. */
typedef struct {
    int splits_log2, columns_log2; /* warps along the reduction, and along the filters */
    int slices;
    int pooled;             /* of the average pool: its pixels */
    int slice_bits[4];      /* the place of slices 1, 2, 4 and 8 in the box. That of any other is their exclusive or */
    int down[2], across[2]; /* slice 3i + j lies down[i - 1] + across[j - 1] behind the first */
    int sums_at, plane_pitch, split_pitch;
} rn_shares;

/* A thread writes one word, four filters, of every `step`th pixel. */
typedef struct {
    char *output;
    const char *residual; /* may be NULL */
    rn_rectangle area;
    int filters_log2;
    int step, step_bytes;
    int ending;
    int filters; /* that exist: the last layer's tiles may overhang them */
    int layer;
} rn_tile;

/* What this block brings into the L2 cache for later layers. */
typedef struct {
    const char *starts[2];
    int bytes[2];
    int map; /* that a later box needs */
} rn_prefetch;

typedef struct __attribute__((aligned(16))) {
    rn_gather gather;
    rn_patch patch;
    rn_tile tile;
    rn_shares shares;
    rn_box box;
    rn_prefetch prefetch;
    int kind;
    int patch_end; /* in shared memory */
} rn_pass;

/* The kernel's argument. All of it is in the device's memory. */
typedef struct {
    const rn_pass *passes; /* [block][length] */
    const void *maps;      /* the filters' tensor maps */
    uint32_t *tags;        /* by block: the tag of the last launch */
    uint64_t *stamps;      /* unless NULL, gets [layer][block]: when each tile was written, in ns */
    int length;            /* of the longest program, with its RN_PASS_END */
} rn_launch_arguments;

#define RN_PROGRAM_AT(length) (RN_ZERO_BYTES + ((length) + 1) / 2 * 16)
#define RN_PROGRAM_END(length) ((RN_PROGRAM_AT(length) + (length) * (int)sizeof(rn_pass) + 1023) / 1024 * 1024)
