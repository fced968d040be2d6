#include "model/cuda/persistent/runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/cuda/persistent/program.h"
#include "model/cuda/sm90/persistent.h"
#include "model/cuda/sm90/tensor_map.h"
#include "model/cuda/status.h"

static rs_status make_maps(CUtensorMap *maps, const rn_site *site, const rn_layers *layers, rs_error *err) {
    for (int i = 0; i < layers->count; i++) {
        const rn_layer *layer = &layers->items[i];
        for (int which = 0; which < layer->n_products && !rn_layer_is_pool(layer); which++) {
            const rn_layer_product *product = &layer->products[which];
            const rn_tensor *w = &site->graph->tensors[product->w];
            RS_TRY(rn_filter_map(&maps[2 * i + which], site->arena + w->offset, w->shape,
                                 rn_tiles_filters(&layer->tiles), product->pass_channels, err));
        }
    }
    return RS_OK;
}

static size_t stamp_bytes(const rn_layers *layers) { return sizeof(uint64_t) * layers->count * layers->blocks; }

/* The allocation holds the mailboxes, the tensor maps, the programs, the stamps and the tags. It starts as zeros, which
 * is what a launch with a tag of 0 leaves. */
static rs_status load(rn_persistent *persistent, rs_error *err) {
    const rn_site *site = persistent->site;
    const rn_layers *layers = &persistent->layers;
    int length = rn_program_length(layers);
    size_t map_bytes = 2 * sizeof(CUtensorMap) * layers->count, pass_bytes = sizeof(rn_pass) * length * layers->blocks;
    size_t table_bytes = map_bytes + pass_bytes + stamp_bytes(layers) + sizeof(uint32_t) * layers->blocks;
    persistent->bytes = layers->mailbox_bytes + table_bytes;
    RS_TRY(rn_cuda_allocate((void **)&persistent->mailboxes, persistent->bytes, "the persistent kernel", err));
    char *tables = persistent->mailboxes + layers->mailbox_bytes;
    persistent->stamps = (uint64_t *)(tables + map_bytes + pass_bytes);
    persistent->arguments =
        (rn_launch_arguments){.maps = tables,
                              .passes = (const rn_pass *)(tables + map_bytes),
                              .tags = (uint32_t *)(persistent->stamps + layers->count * layers->blocks),
                              .length = length};
    char *host;
    if (posix_memalign((void **)&host, _Alignof(CUtensorMap), table_bytes)) return rs_fail_memory(err);
    memset(host, 0, table_bytes);
    rn_program_site addresses = {site->graph, layers, site->arena, persistent->mailboxes};
    for (int block = 0; block < layers->blocks; block++)
        rn_program_write((rn_pass *)(host + map_bytes) + block * length, &addresses, block);
    rs_status status;
    RS_CHECK(make_maps((CUtensorMap *)host, site, layers, err));
    RS_CHECK(RN_CUDA(cudaMemset(persistent->mailboxes, 0, layers->mailbox_bytes)));
    RS_CHECK(RN_CUDA(cudaMemcpy(tables, host, table_bytes, cudaMemcpyHostToDevice)));
    status = RN_CUDA(cudaStreamSynchronize(NULL)); /* the launcher's streams do not wait for this one */
done:
    free(host);
    return status;
}

rs_status rn_persistent_open(rn_persistent *persistent, const rn_site *site, rs_error *err) {
    *persistent = (rn_persistent){.site = site};
    if (site->gpu->has_wgmma) RS_TRY(rn_layers_find(&persistent->layers, site->graph, site->gpu->sms, err));
    if (!persistent->layers.count) return rs_fail(err, RS_UNSUPPORTED, "the persistent kernel cannot run this step");
    RS_TRY(load(persistent, err));
    /* Only a launch shows how many SMs this process may use. */
    RS_TRY(rn_persistent_enqueue(persistent, persistent->layers.first, &(rn_queue){0}, err));
    return RN_CUDA(cudaStreamSynchronize(NULL));
}

void rn_persistent_close(rn_persistent *persistent) {
    if (persistent->mailboxes) cudaFree(persistent->mailboxes);
    free(persistent->layers.items);
    *persistent = (rn_persistent){0};
}

rs_status rn_persistent_enqueue(const rn_persistent *persistent, int index, const rn_queue *queue, rs_error *err) {
    if (index != persistent->layers.first) return RS_OK;
    rn_task stem = rn_task_for(persistent->site, index, false);
    return rn_persistent_launch(&persistent->arguments, persistent->mailboxes, &stem, queue, err);
}

rs_status rn_persistent_reveal(const rn_persistent *persistent, int index, const rn_queue *queue, rs_error *err) {
    const rn_layers *layers = &persistent->layers;
    if (index == layers->first + layers->count - 1) return RS_OK;
    const rn_layer *layer = &layers->items[index - layers->first];
    rn_task task = rn_task_for(persistent->site, index, false);
    return rn_mailbox_copy(rn_task_data(&task, task.node->out.y), persistent->mailboxes + layer->mailbox,
                           rn_layer_bytes(layer), queue, err);
}

/* The latest of a layer's stamps. A block without a tile leaves 0. */
static uint64_t end_of(const uint64_t *stamps, const rn_layers *layers, int layer) {
    uint64_t latest = 0;
    for (int i = layer * layers->blocks; i < (layer + 1) * layers->blocks; i++)
        if (stamps[i] > latest) latest = stamps[i];
    return latest;
}

/* A layer ends with its last tile, and the next starts there. The stem also gets the time to start the kernel. */
rs_status rn_persistent_divide(rn_span *spans, const rn_persistent *persistent, rs_error *err) {
    const rn_layers *layers = &persistent->layers;
    uint64_t *stamps = malloc(stamp_bytes(layers));
    if (!stamps) return rs_fail_memory(err);
    rs_status status = RN_CUDA(cudaMemcpy(stamps, persistent->stamps, stamp_bytes(layers), cudaMemcpyDeviceToHost));
    rn_span whole = spans[layers->first];
    double start_us = whole.start_us;
    for (int i = 0; i < layers->count && status == RS_OK; i++) {
        int64_t left_ns = (int64_t)(end_of(stamps, layers, layers->count - 1) - end_of(stamps, layers, i));
        double end_us = fmax(start_us, whole.end_us - 1e-3 * (double)left_ns);
        spans[layers->first + i] = (rn_span){start_us, end_us};
        start_us = end_us;
    }
    free(stamps);
    return status;
}
