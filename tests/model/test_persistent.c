/* The persistent kernel's programs, without a GPU. A word that nobody writes would stall the kernel, and memory that is
 * used twice would spoil its results only now and then. */
#include "base/random.h"
#include "model/cuda/persistent/program.h"
#include "model/cuda/sm90/lower.h"
#include "model/model.h"
#include "tests/support/unit.h"

typedef struct {
    rn_graph *graph;
    rn_layers layers;
} found;

static found find(rn_model_config config, int blocks) {
    rs_error err;
    found f;
    config.target = &rn_sm90_target;
    assert_ok(rn_model_compile(&f.graph, &config, &err));
    assert_ok(rn_layers_find(&f.layers, f.graph, blocks, &err));
    return f;
}

static void release(found f) {
    free(f.layers.items);
    rn_graph_destroy(f.graph);
}

static int offset_of(int pixel, const rn_rectangle *area) {
    int row = pixel * area->reciprocal >> RN_RECIPROCAL_BITS;
    assert_int_equal(row, pixel / area->columns);
    return pixel * area->pixel_pitch + row * area->row_gap;
}

/* Adds 1 to the first byte of each value that the pass writes. */
static void count_writes(const rn_pass *pass) {
    const rn_tile *tile = &pass->tile;
    int filters = tile->filters < 1 << tile->filters_log2 ? tile->filters : 1 << tile->filters_log2;
    assert_in_range(tile->step << tile->filters_log2, 1, 4 * RN_PASS_THREADS);
    assert_true(tile->area.pixels << pass->shares.splits_log2 <= RN_MOST_WORDS * tile->step);
    for (int pixel = 0; pixel < tile->area.pixels; pixel++) {
        char *first = tile->output + offset_of(pixel % tile->step, &tile->area) + pixel / tile->step * tile->step_bytes;
        for (int filter = 0; filter < filters; filter++) first[2 * filter]++;
    }
}

/* Waiting only for earlier layers is what rules out a deadlock. */
static void expect_reads_earlier_layers(const rn_pass *pass, const rn_program_site *site) {
    const rn_gather *gather = &pass->gather;
    int last = 31 - __builtin_clz(gather->loads);
    int corner = (gather->edge_rows - 1) * gather->area.columns + gather->edge_columns - 1;
    const char *end =
        gather->source + offset_of(corner, &gather->area) + 16 * (gather->from[last] + (1 << pass->patch.packs_log2));
    const rn_layer *layer = site->layers->items;
    while (gather->source >= site->mailboxes + layer[1].mailbox) layer++;
    assert_true(layer - site->layers->items < pass->tile.layer);
    assert_true(end <= site->mailboxes + layer->mailbox + rn_layer_bytes(layer));
}

static int box_end(const rn_box *box) { return box->at + box->bytes + box->bias_bytes; }

static void expect_box_alone(const rn_pass *passes, int index) {
    const rn_box *box = &passes[index].box;
    assert_true(box->after < index && box->after <= passes[index + 1].box.after);
    assert_true(box->at % 1024 == 0 && box->at >= passes[index].patch_end && box_end(box) <= RN_PROGRAM_SHARED_BYTES);
    for (int i = box->after < 0 ? 0 : box->after; i < index; i++) {
        const rn_shares *shares = &passes[i].shares;
        assert_true(shares->sums_at >= passes[i].patch_end && shares->sums_at >= passes[i + 1].patch_end);
        assert_true(box->at >=
                    shares->sums_at + (passes[i].tile.ending ? shares->split_pitch << shares->splits_log2 : 0));
        if (i > box->after) assert_true(box->at >= box_end(&passes[i].box) || box_end(box) <= passes[i].box.at);
    }
}

static void expect_written_once(const char *counts, size_t bytes) {
    for (size_t i = 0; i < bytes; i += 2) assert_that(counts[i] == 1, "byte %zu is written %d times", i, counts[i]);
}

static void expect_sound_programs(found f) {
    rn_program_site site = {f.graph, &f.layers, calloc(f.graph->arena_bytes, 1), calloc(f.layers.mailbox_bytes, 1)};
    int length = rn_program_length(&f.layers);
    assert_that(f.layers.count && site.arena && site.mailboxes, "there is no program");
    for (int block = 0; block < f.layers.blocks; block++) {
        rn_pass *passes = calloc(length, sizeof *passes);
        assert_that(passes, "no memory");
        rn_program_write(passes, &site, block);
        for (int i = 0; passes[i].kind != RN_PASS_END; i++) {
            if (passes[i].tile.ending) count_writes(&passes[i]);
            expect_reads_earlier_layers(&passes[i], &site);
            expect_box_alone(passes, i);
            if (passes[i].box.after < 0) assert_true(passes[i].box.at >= RN_PROGRAM_END(length) + RN_STEM_SHARED_BYTES);
        }
        free(passes);
    }
    for (const rn_layer *layer = f.layers.items + 1; layer < f.layers.items + f.layers.count - 1; layer++)
        expect_written_once(site.mailboxes + layer->mailbox, rn_layer_bytes(layer));
    const rn_tensor *logits = &f.graph->tensors[f.graph->logits];
    expect_written_once(site.arena + logits->offset, rn_tensor_bytes(logits));
    free(site.arena);
    free(site.mailboxes);
    release(f);
}

static void programs_are_sound(void **state) {
    (void)state;
    const rn_precision bf16 = RN_PRECISION_BF16;
    expect_sound_programs(find((rn_model_config){.batch = 1, .height = 224, .width = 224, .precision = bf16}, 132));
    expect_sound_programs(
        find((rn_model_config){.batch = 1, .height = 97, .width = 213, .precision = bf16, .classes = 37}, 114));
    expect_sound_programs(
        find((rn_model_config){.batch = 3, .height = 65, .width = 50, .precision = bf16, .host_to_host = true}, 132));
    expect_sound_programs(
        find((rn_model_config){.batch = 1, .height = 32, .width = 32, .precision = bf16, .net = &rn_nets[4]}, 132));
}

static void programs_are_sound_at_any_size(void **state) {
    (void)state;
    uint64_t seed = 1;
    int offered = 0;
    for (int i = 0; i < 40; i++) {
        seed = rs_hash_bytes(seed, &i, sizeof i);
        rn_model_config config = {.batch = 1 + (seed >> 8) % 3, .precision = RN_PRECISION_FP16};
        config.height = RN_MIN_IMAGE_SIZE + (seed >> 16) % 256;
        config.width = RN_MIN_IMAGE_SIZE + (seed >> 24) % (256 / config.batch);
        config.classes = 1 + (seed >> 32) % 3000;
        found f = find(config, 132 - (seed >> 48) % 40);
        offered += f.layers.count > 0;
        if (f.layers.count) {
            expect_sound_programs(f);
        } else {
            release(f);
        }
    }
    assert_true(offered >= 10);
}

static void other_steps_keep_their_kernels(void **state) {
    (void)state;
    const struct {
        rn_model_config config;
        int blocks;
    } cases[] = {
        {{.batch = 1, .precision = RN_PRECISION_TF32}, 132},
        {{.batch = 1, .precision = RN_PRECISION_BF16, .train = true}, 132},
        {{.batch = 1, .precision = RN_PRECISION_BF16, .no_fusion = true}, 132},
        {{.batch = 1, .precision = RN_PRECISION_BF16, .net = &rn_nets[0]}, 132}, /* its projections have no ReLU */
        {{.batch = 16, .precision = RN_PRECISION_BF16}, 132},
        {{.batch = 1, .precision = RN_PRECISION_BF16}, 60},
    };
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        rn_model_config config = cases[i].config;
        config.height = config.width = 224;
        found f = find(config, cases[i].blocks);
        assert_that(!f.layers.count, "case %zu has a persistent kernel", i);
        release(f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_are_sound),
        cmocka_unit_test(programs_are_sound_at_any_size),
        cmocka_unit_test(other_steps_keep_their_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
