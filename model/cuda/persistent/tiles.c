#include "model/cuda/persistent/tiles.h"

#include <math.h>

enum { PATCH_BYTES = 56 << 10, MOST_PASS_CHANNELS = 8 * RN_PASS_THREADS };

/* In cycles, fitted on an H200. Filters count for little, as they come while the block waits anyway. */
#define PER_PASS 1100.0
#define PER_PATCH_BYTE 0.03
#define PER_FILTER_BYTE 0.001
#define PER_MMA 2.0
#define PER_PIXEL_FRAGMENT 4.0 /* that a warp loads */
#define PER_SUM_FRAGMENT 30.0  /* that each warp stores */

rn_reach rn_reach_of(const rn_layer_product *product, int first, int outputs, int inputs) {
    if (!product->window) return (rn_reach){0, inputs, 0};
    if (product->window == 1) return (rn_reach){first * product->stride, outputs, 0};
    int padding = !first, start = first * product->stride - 1 + padding;
    int end = (first + outputs - 1) * product->stride + 2;
    return (rn_reach){start, rn_smaller(end, inputs) - start, padding};
}

/* Of tiles of so many outputs. Those after the second are like it, or cut short. */
static int longest_reach(const rn_layer_product *product, int outputs, int inputs, int all_outputs) {
    int rest = all_outputs - outputs, first = rn_reach_of(product, 0, outputs, inputs).count;
    int second = rest ? rn_reach_of(product, outputs, rn_smaller(rest, outputs), inputs).count : 0;
    return rn_larger(first, second);
}

rn_cover rn_patch_cover(const rn_layer_product *product, int rows, int columns) {
    int pixels = 8 * RN_PASS_THREADS / product->pass_channels;
    if (columns >= pixels) return (rn_cover){1, pixels};
    int most = pixels / columns;
    /* A patch of stride 2 is skewed by pairs of rows, so only an even move is the same for all of them. */
    if (product->window == 3 && product->stride == 2 && most > 1) most -= most % 2;
    return (rn_cover){rn_smaller(rows, most), columns};
}

static bool patch_fits(const rn_layer_product *product, int rows, int columns) {
    if (product->pass_channels > MOST_PASS_CHANNELS || product->shape.c % product->pass_channels) return false;
    rn_cover cover = rn_patch_cover(product, rows, columns);
    size_t reached_packs = ((size_t)(rows - 1) * product->shape.w + columns) * product->stride * product->shape.c / 8;
    return rn_divide_up(rows, cover.rows) * rn_divide_up(columns, cover.columns) <= RN_PASS_LOADS &&
           rows * rn_patch_row_pitch(columns, product->pass_channels) <= PATCH_BYTES && reached_packs <= UINT16_MAX;
}

static double product_cost(rn_layer_product *product, const rn_layer *layer) {
    const rn_tiles *tiles = &layer->tiles;
    int rows = longest_reach(product, tiles->rows, product->shape.h, layer->shape.h);
    int columns = longest_reach(product, tiles->columns, product->shape.w, layer->shape.w);
    int slice = rn_tiles_slice_channels(tiles), fewest = rn_larger(slice, RN_BOX_CHANNELS);
    product->pass_channels = product->window == 1 ? 8 * slice : slice;
    while (product->pass_channels >= fewest && !patch_fits(product, rows, columns)) product->pass_channels /= 2;
    int channels = product->pass_channels;
    if (channels < fewest) return INFINITY;
    int taps = product->window * product->window, patch_bytes = 2 * rows * columns * channels;
    int fragments = RN_PASS_WARPS * RN_SLICE_FRAGMENTS * taps * channels / slice * tiles->pixel_fragments;
    double gathering =
        PER_PASS + PER_PATCH_BYTE * patch_bytes + PER_FILTER_BYTE * 2 * taps * channels * rn_tiles_filters(tiles);
    double multiplying = fragments * fmax(PER_MMA, PER_PIXEL_FRAGMENT / tiles->filter_fragments);
    return (gathering + multiplying) * product->shape.c / channels;
}

static double cost_of(rn_layer *layer, int blocks_used) {
    const rn_tiles *tiles = &layer->tiles;
    double cost = PER_SUM_FRAGMENT * tiles->pixel_fragments * tiles->filter_fragments;
    for (int i = 0; i < layer->n_products; i++) cost += product_cost(&layer->products[i], layer);
    if (layer->residual >= 0) cost += PER_PATCH_BYTE * 2 * tiles->rows * tiles->columns * rn_tiles_filters(tiles);
    return cost + blocks_used; /* of tiles that cost alike, fewer ask less of the L2 cache */
}

/* Finds the best rectangle of pixels for the layer's arrangement of warps. */
static double choose_rectangle(rn_layer *layer, int blocks) {
    rn_layer trial = *layer;
    rn_tiles *tiles = &trial.tiles;
    rn_shape shape = layer->shape;
    int most_pixels = 16 * tiles->pixel_fragments * tiles->pixel_warps;
    int copies = shape.n * rn_divide_up(shape.c, rn_tiles_filters(tiles));
    double least = INFINITY;
    for (int across = 1; across <= shape.w && across * copies <= blocks; across++) {
        for (int down = 1; down <= shape.h && down * across * copies <= blocks; down++) {
            tiles->columns = rn_divide_up(shape.w, across);
            tiles->rows = rn_divide_up(shape.h, down);
            int most_written = rn_tiles_step(tiles, tiles->rows, tiles->columns) * RN_MOST_WORDS / tiles->splits;
            if (tiles->rows * tiles->columns > fmin(most_pixels, most_written)) continue;
            double cost = cost_of(&trial, down * across * copies);
            if (cost >= least) continue;
            least = cost;
            *layer = trial;
        }
    }
    return least;
}

static bool choose_for_pool(rn_layer *layer, int blocks) {
    rn_layer_product *product = &layer->products[0];
    product->pass_channels = RN_POOLED_CHANNELS;
    layer->tiles = (rn_tiles){.filter_fragments = RN_POOLED_CHANNELS / 8,
                              .filter_warps = 1,
                              .splits = RN_PASS_WARPS,
                              .rows = 1,
                              .columns = 1};
    return layer->shape.n * layer->shape.c / RN_POOLED_CHANNELS <= blocks && patch_fits(product, 1, product->shape.w);
}

bool rn_tiles_choose(rn_layer *layer, int blocks, bool last) {
    if (rn_layer_is_pool(layer)) return choose_for_pool(layer, blocks);
#define LIST(pixel_fragments, filter_fragments) {pixel_fragments, filter_fragments},
    static const int shapes[][2] = {RN_WARP_SHAPES(LIST)};
    double least = INFINITY;
    for (size_t i = 0; i < RS_COUNT(shapes); i++) {
        /* RN_PLAIN_ENDING exists only for all warps along the reduction. */
        for (int splits = last ? RN_PASS_WARPS : 1; splits <= RN_PASS_WARPS; splits *= 2) {
            for (int filter_warps = 1; splits * filter_warps <= RN_PASS_WARPS; filter_warps *= 2) {
                rn_layer trial = *layer;
                trial.tiles = (rn_tiles){shapes[i][0], shapes[i][1], RN_PASS_WARPS / splits / filter_warps,
                                         filter_warps, .splits = splits};
                if (!last && layer->shape.c % rn_tiles_filters(&trial.tiles)) continue;
                double cost = choose_rectangle(&trial, blocks);
                if (cost >= least) continue;
                least = cost;
                *layer = trial;
            }
        }
    }
    return isfinite(least);
}
