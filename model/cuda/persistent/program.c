#include "model/cuda/persistent/program.h"

#include <limits.h>

#include "model/cuda/persistent/tiles.h"

/* How many passes ahead a box is copied, and its tensor map prefetched. More boxes would hold up the polling. */
enum { BOX_LEAD = 2, MAP_LEAD = 3 };
/* How many tensors of filters, and how many mailboxes, ahead the L2 cache is filled. */
enum { FILTER_LEAD = 10, MAILBOX_LEAD = 2 };
enum { BOX_ALIGNMENT = 1024, LINE_BYTES = 128, VALUE_BYTES = sizeof(uint16_t) };

/* A block's tile of one layer. */
typedef struct {
    int image, row, column, filter;
    int rows, columns;
} place;

static int round_up(int value, int unit) { return rn_divide_up(value, unit) * unit; }
static int log2_of(int power) { return __builtin_ctz(power); }

static int count_tiles(const rn_layer *layer) {
    const rn_tiles *tiles = &layer->tiles;
    return layer->shape.n * rn_divide_up(layer->shape.h, tiles->rows) * rn_divide_up(layer->shape.w, tiles->columns) *
           rn_divide_up(layer->shape.c, rn_tiles_filters(tiles));
}

static place place_of(const rn_layer *layer, int block) {
    const rn_tiles *tiles = &layer->tiles;
    int across = rn_divide_up(layer->shape.w, tiles->columns), down = rn_divide_up(layer->shape.h, tiles->rows);
    /* Neighbouring blocks run on neighbouring SMs, and fetch the same filters: that is faster than sharing pixels. */
    int pixel_tiles = layer->shape.n * across * down, pixel_tile = block % pixel_tiles;
    place at = {.image = pixel_tile / across / down,
                .row = pixel_tile / across % down * tiles->rows,
                .column = pixel_tile % across * tiles->columns,
                .filter = block / pixel_tiles * rn_tiles_filters(tiles)};
    at.rows = rn_smaller(tiles->rows, layer->shape.h - at.row);
    at.columns = rn_smaller(tiles->columns, layer->shape.w - at.column);
    return at;
}

static rn_rectangle rectangle_of(rn_shape shape, int rows, int columns, int stride) {
    int pixel_pitch = stride * shape.c * VALUE_BYTES;
    return (rn_rectangle){rows * columns, columns, rn_divide_up(1 << RN_RECIPROCAL_BITS, columns), pixel_pitch,
                          (shape.w - columns) * pixel_pitch};
}

static size_t offset_of(rn_shape shape, int image, int row, int column, int channel) {
    return ((((size_t)image * shape.h + row) * shape.w + column) * shape.c + channel) * VALUE_BYTES;
}

static char *tensor_data(const rn_program_site *site, rn_id id) {
    return site->arena + site->graph->tensors[id].offset;
}
static char *mailbox_of(const rn_program_site *site, int layer) {
    return site->mailboxes + site->layers->items[layer].mailbox;
}

/* Where a pixel of the padded patch lies, from its origin on. */
static int skewed(const rn_pass *pass, int y, int x) {
    const rn_patch *patch = &pass->patch;
    int skew = (y >> patch->halved) * pass->tile.area.columns + (x >> patch->halved);
    return y * patch->row_pitch + 16 * ((x << patch->packs_log2) + skew);
}

static void write_loads(rn_pass *pass, const rn_layer_product *product, int rows, int columns) {
    rn_gather *gather = &pass->gather;
    rn_cover cover = rn_patch_cover(product, rows, columns);
    int stride = product->window == 1 ? product->stride : 1, top = pass->patch.top, left = pass->patch.left, load = 0;
    gather->area = rectangle_of(product->shape, cover.rows, cover.columns, stride);
    gather->edge_rows = (rows - 1) % cover.rows + 1;
    gather->edge_columns = (columns - 1) % cover.columns + 1;
    for (int y = 0; y < rows; y += cover.rows) {
        for (int x = 0; x < columns; x += cover.columns, load++) {
            RS_ASSERT(load < RN_PASS_LOADS);
            gather->loads |= 1u << load;
            gather->lower_loads |= (uint32_t)(y + cover.rows >= rows) << load;
            gather->right_loads |= (uint32_t)(x + cover.columns >= columns) << load;
            gather->from[load] = offset_of(product->shape, 0, y * stride, x * stride, 0) / 16;
            gather->to[load] = (skewed(pass, top + y, left + x) - skewed(pass, top, left)) / 16;
        }
    }
}

static void write_patch(rn_pass *pass, const rn_program_site *site, const rn_layer_product *product, place at,
                        int channel, int patch_at) {
    rn_reach down = rn_reach_of(product, at.row, at.rows, product->shape.h);
    rn_reach across = rn_reach_of(product, at.column, at.columns, product->shape.w);
    pass->gather.source =
        mailbox_of(site, product->producer) + offset_of(product->shape, at.image, down.start, across.start, channel);
    pass->patch = (rn_patch){
        .row_pitch = rn_patch_row_pitch(across.count, product->pass_channels),
        .packs_log2 = log2_of(product->pass_channels / 8),
        .halved = product->window == 3 && product->stride == 2,
        .top = down.padding,
        .left = across.padding,
        .last_row = down.padding + down.count - product->window,
        .last_column = across.padding + across.count - product->window,
    };
    pass->patch.origin = patch_at - skewed(pass, down.padding, across.padding);
    int last = skewed(pass, down.padding + down.count - 1, across.padding + across.count - 1);
    pass->patch_end = round_up(pass->patch.origin + last + product->pass_channels * VALUE_BYTES, LINE_BYTES);
    write_loads(pass, product, down.count, across.count);
}

static void write_shares(rn_pass *pass, const rn_tiles *tiles, const rn_layer_product *product) {
    rn_shares *shares = &pass->shares;
    int planes = rn_tiles_filters(tiles) / 8, slice = rn_tiles_slice_channels(tiles);
    /* The padding lets eight threads read 16 bytes each from neighbouring planes at once. */
    int plane_pitch = 32 * 16 * tiles->pixel_fragments * tiles->pixel_warps + (planes == 2 ? 64 : 32);
    *shares = (rn_shares){.splits_log2 = log2_of(tiles->splits),
                          .columns_log2 = log2_of(tiles->filter_warps),
                          .slices = product->window == 3 ? RN_PASS_SLICES : product->pass_channels / slice,
                          .pooled = product->window ? 0 : product->shape.w,
                          .plane_pitch = plane_pitch,
                          .split_pitch = planes * plane_pitch};
    for (int i = 0; i < 4; i++) {
        int byte = slice * VALUE_BYTES << i;
        shares->slice_bits[i] = byte < LINE_BYTES ? byte : byte * rn_tiles_filters(tiles);
    }
    for (int i = 1; i <= 2; i++) {
        shares->down[i - 1] = product->window == 3 ? skewed(pass, i, 0) : 3 * i * slice * VALUE_BYTES;
        shares->across[i - 1] = product->window == 3 ? skewed(pass, 0, i) : i * slice * VALUE_BYTES;
    }
}

static rn_box box_of(const rn_program_site *site, int index, int which, place at, int channel) {
    const rn_layer *layer = &site->layers->items[index];
    const rn_layer_product *product = &layer->products[which];
    int filters = rn_tiles_filters(&layer->tiles);
    int bias_bytes = round_up(rn_smaller(filters, layer->shape.c - at.filter) * VALUE_BYTES, 16);
    return (rn_box){.bias = tensor_data(site, product->b) + at.filter * VALUE_BYTES,
                    .map = 2 * index + which,
                    .first_filter = at.filter,
                    .first_row = channel / RN_BOX_CHANNELS,
                    .bytes = filters * product->window * product->window * product->pass_channels * VALUE_BYTES,
                    .bias_bytes = channel ? 0 : bias_bytes};
}

static void write_output(rn_tile *tile, const rn_program_site *site, int index, place at) {
    const rn_layer *layer = &site->layers->items[index];
    size_t offset = offset_of(layer->shape, at.image, at.row, at.column, at.filter);
    bool last = index == site->layers->count - 1;
    tile->output = (last ? tensor_data(site, site->graph->logits) : mailbox_of(site, index)) + offset;
    tile->filters = layer->shape.c - at.filter;
    tile->step = rn_tiles_step(&layer->tiles, at.rows, at.columns);
    tile->step_bytes = (at.rows == 1 ? tile->step : tile->step / at.columns * layer->shape.w) * tile->area.pixel_pitch;
    int splits = layer->tiles.splits, words = rn_divide_up(tile->area.pixels, tile->step);
    RS_ASSERT(words * splits <= RN_MOST_WORDS);
    tile->ending =
        last ? RN_PLAIN_ENDING : RN_ENDING(splits, 2 * words * splits <= RN_MOST_WORDS, layer->residual >= 0);
    if (layer->residual >= 0) tile->residual = mailbox_of(site, layer->residual) + offset;
}

static void take_share(rn_prefetch *prefetch, int slot, const char *start, size_t bytes, int block, int blocks) {
    int share = round_up(rn_divide_up((int)bytes, blocks), LINE_BYTES), left = (int)bytes / 16 * 16 - block * share;
    if (left <= 0) return;
    prefetch->starts[slot] = start + block * share;
    prefetch->bytes[slot] = rn_smaller(share, left);
}

/* The filters do not fit in the L2 cache from one step to the next, and they drive the mailboxes out of it too. */
static void write_prefetch(rn_prefetch *prefetch, const rn_program_site *site, int index, int block) {
    const rn_layers *layers = site->layers;
    int blocks = count_tiles(&layers->items[index]), skipped = index - 1 + FILTER_LEAD;
    for (const rn_layer *layer = layers->items; layer < layers->items + layers->count; layer++) {
        for (const rn_layer_product *product = layer->products; product < layer->products + layer->n_products;
             product++)
            if (product->w && !skipped--)
                take_share(prefetch, 0, tensor_data(site, product->w),
                           rn_tensor_bytes(&site->graph->tensors[product->w]), block, blocks);
    }
    int later = index + MAILBOX_LEAD;
    if (later < layers->count - 1)
        take_share(prefetch, 1, mailbox_of(site, later), rn_layer_bytes(&layers->items[later]), block, blocks);
}

/* Returns the end of what it wrote. */
static rn_pass *write_layer(rn_pass *pass, const rn_program_site *site, int index, int block, int patch_at) {
    const rn_layer *layer = &site->layers->items[index];
    const rn_tiles *tiles = &layer->tiles;
    bool pool = rn_layer_is_pool(layer);
    place at = place_of(layer, block);
    write_prefetch(&pass->prefetch, site, index, block);
    for (int which = 0; which < layer->n_products; which++) {
        const rn_layer_product *product = &layer->products[which];
        for (int channel = 0; channel < (pool ? 1 : product->shape.c); channel += product->pass_channels, pass++) {
            pass->kind = pool ? RN_PASS_POOL : RN_WARP_SHAPE(tiles->pixel_fragments, tiles->filter_fragments);
            pass->tile = (rn_tile){.area = rectangle_of(layer->shape, at.rows, at.columns, 1),
                                   .filters_log2 = log2_of(rn_tiles_filters(tiles)),
                                   .layer = index};
            write_patch(pass, site, product, at, pool ? at.filter : channel, patch_at);
            write_shares(pass, tiles, product);
            if (!pool) pass->box = box_of(site, index, which, at, channel);
        }
    }
    write_output(&pass[-1].tile, site, index, at);
    return pass;
}

/* The end of what a pass needs beside its box. Some threads store the next patch while others still read its sums. */
static int work_end(const rn_pass *pass) {
    return pass->shares.sums_at + (pass->tile.ending ? pass->shares.split_pitch << pass->shares.splits_log2 : 0);
}

static int box_room(const rn_box *box) { return round_up(box->bytes + box->bias_bytes, BOX_ALIGNMENT); }

/* The highest place below `top` for the box of pass `index` that is free from pass `after` on, or 0. A box is in use
 * until its pass has its operands: the warps then hold it in registers. */
static int find_room(const rn_pass *passes, int index, int after, int top, int stem_end) {
    int room = box_room(&passes[index].box), at = top - room;
    int floor = rn_larger(passes[index].patch_end, after < 0 ? stem_end : 0);
    for (int i = rn_larger(after, 0); i < index; i++) floor = rn_larger(floor, work_end(&passes[i]));
    for (int i = after + 1; i < index && at >= floor; i++) {
        const rn_box *other = &passes[i].box;
        if (at >= other->at + box_room(other) || at + room <= other->at) continue;
        at = other->at - room;
        i = after;
    }
    return at >= floor ? at : 0;
}

/* A box that cannot be at the top leaves room there for the next, if it can. */
static int place_box(const rn_pass *passes, int index, int after, int stem_end) {
    const int top = RN_PROGRAM_SHARED_BYTES;
    int at = find_room(passes, index, after, top, stem_end);
    if (at == top - box_room(&passes[index].box)) return at;
    int lower = find_room(passes, index, after, top - box_room(&passes[index + 1].box), stem_end);
    return lower ? lower : at;
}

static void lay_out_shared_memory(rn_pass *passes, int count, int stem_end) {
    for (int i = 0; i < count; i++) passes[i].shares.sums_at = rn_larger(passes[i].patch_end, passes[i + 1].patch_end);
    for (int i = 0, after = -1; i < count; i++) {
        after = rn_larger(after, i - BOX_LEAD);
        while (!(passes[i].box.at = place_box(passes, i, after, stem_end))) {
            after++;
            RS_ASSERT(after < i);
        }
        passes[i].box.after = after;
    }
    passes[count].box.after = INT_MAX;
    for (int i = 0; i + MAP_LEAD < count; i++) passes[i].prefetch.map = passes[i + MAP_LEAD].box.map;
}

void rn_program_write(rn_pass *passes, const rn_program_site *site, int block) {
    const int patch_at = RN_PROGRAM_END(rn_program_length(site->layers));
    rn_pass *end = passes;
    for (int i = 1; i < site->layers->count; i++)
        if (block < count_tiles(&site->layers->items[i])) end = write_layer(end, site, i, block, patch_at);
    lay_out_shared_memory(passes, (int)(end - passes), patch_at + RN_STEM_SHARED_BYTES);
}
