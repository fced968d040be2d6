#include "ddp/replica.h"

#include <stdlib.h>

#include "model/io/fingerprint.h"

static rs_status copy_entries(rn_state *state, rn_comm *comm, float *packed, bool unpack, rs_error *err) {
    for (int i = 0; i < state->count; i++) {
        float *values = state->entries[i].values;
        size_t count = rn_shape_count(state->entries[i].shape);
        RS_TRY(
            comm->engine->copy(comm, unpack ? values : packed, unpack ? packed : values, count * sizeof(float), err));
        packed += count;
    }
    return RS_OK;
}

static rs_status broadcast_values(rn_state *state, rn_job *job, rs_error *err) {
    rn_comm *comm = job->comm;
    rn_call call = {.kind = RN_CALL_BROADCAST, .dtype = RN_F32};
    for (int i = 0; i < state->count; i++) call.count += rn_shape_count(state->entries[i].shape);
    RS_TRY(comm->engine->allocate(&call.receive, call.count * sizeof(float), err));
    call.send = call.receive;
    rs_status status;
    if (job->rank == 0) RS_CHECK(copy_entries(state, comm, call.receive, false, err));
    RS_CHECK(rn_job_start(job, &call, 1, err));
    RS_CHECK(rn_job_finish(job, err));
    if (job->rank != 0) RS_CHECK(copy_entries(state, comm, call.receive, true, err));
done:
    comm->engine->release(call.receive);
    return status;
}

rs_status rn_replica_broadcast(rn_state **state, rn_job *job, rs_error *err) {
    struct {
        int net, classes;
    } model = {0};
    if (job->rank == 0) {
        model.net = (int)((*state)->net - rn_nets);
        model.classes = (*state)->classes;
    }
    RS_TRY(rn_job_share(job, &model, sizeof model, err));
    if (job->rank != 0) RS_TRY(rn_state_create(state, &rn_nets[model.net], model.classes, err));
    return broadcast_values(*state, job, err);
}

static rs_status hash_parameter(uint64_t *hash, rn_plan *plan, rn_id id, rs_error *err) {
    size_t bytes = rn_tensor_bytes(&plan->graph->tensors[id]);
    void *values = calloc(bytes, 1);
    if (!values) return rs_fail_memory(err);
    rs_status status = rn_plan_read(values, plan, id, err);
    *hash = rn_fingerprint(0, values, bytes);
    free(values);
    return status;
}

static rs_status compare_hashes(const uint64_t *all, const rn_id *ids, int count, const rn_graph *graph, int ranks,
                                rs_error *err) {
    for (int i = count; i < ranks * count; i++)
        if (all[i] != all[i % count])
            return rs_fail(err, RS_DEVICE,
                           "the ranks have drifted apart: rank %d's %s differs from rank 0's; run rn50 "
                           "collectives to check the network",
                           i / count, graph->tensors[ids[i % count]].name);
    return RS_OK;
}

rs_status rn_replica_verify(rn_plan *plan, rn_job *job, rs_error *err) {
    rn_id *ids = calloc(plan->graph->n_tensors, sizeof *ids);
    uint64_t *all = calloc((size_t)job->size * plan->graph->n_tensors, sizeof *all);
    rs_status status;
    RS_CHECK(ids && all ? RS_OK : rs_fail_memory(err));
    int count = 0;
    for (rn_id id = 1; id < plan->graph->n_tensors; id++)
        if (plan->graph->tensors[id].storage == RN_PARAMETER) ids[count++] = id;
    if (!count) goto done;
    for (int i = 0; i < count; i++) RS_CHECK(hash_parameter(&all[job->rank * count + i], plan, ids[i], err));
    RS_CHECK(rn_job_gather(job, all, count * sizeof *all, err));
    status = compare_hashes(all, ids, count, plan->graph, job->size, err);
done:
    free(ids);
    free(all);
    return status;
}

static rs_status skip_all_reduce(void *context, const rn_buffer *buffers, int count, void *stream, rs_error *err) {
    (void)context, (void)buffers, (void)count, (void)stream, (void)err;
    return RS_OK;
}

static rs_status skip_broadcast(void *context, rn_buffer buffer, void *stream, rs_error *err) {
    return skip_all_reduce(context, &buffer, 1, stream, err);
}

static rs_status skip_finish(void *context, rs_error *err) { return skip_all_reduce(context, NULL, 0, NULL, err); }

rn_peers rn_replica_silent_peers(const rn_job *job) {
    rn_peers peers = job->peers;
    peers.all_reduce = skip_all_reduce;
    peers.broadcast = skip_broadcast;
    peers.finish = skip_finish;
    return peers;
}
