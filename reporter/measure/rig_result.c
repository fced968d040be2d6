#include "reporter/measure/rig_result.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/decode.h"
#include "base/file.h"
#include "base/host.h"
#include "reporter/judge/hardware.h"

static rs_status read_wall_time(rs_reading *reading, const rs_rig *rig, rs_error *err) {
    rs_case *whole;
    reading->format = "wall time";
    RS_TRY(rs_result_add_case(&whole, &reading->result, "command", "ms", err));
    return rs_case_add_sample(whole, rig->last.wall_s * 1e3, err);
}

/* Of two programs in one command, one may write $RELSPEED_OUTPUT and the other print. What a program prints beside its
 * own file names some of the same cases, or has no unit of speed. */
static rs_status add_printed_cases(rs_result *written, const rs_rig *rig, rs_error *err) {
    rs_reading printed;
    if (rs_read_bytes(&printed, rig->last.output, rig->last.output_size, rig->flags->tables, err) != RS_OK)
        return RS_OK;
    rs_case *cases = printed.result.cases, *end = cases + printed.result.n_cases;
    bool repeats = false;
    for (const rs_case *c = cases; c < end; c++) repeats |= rs_result_find(written, c->name) != NULL;
    rs_status status = RS_OK;
    for (rs_case *c = cases; c < end && !repeats && status == RS_OK; c++)
        if (c->better != RS_BETTER_UNKNOWN) status = rs_result_take_case(written, c, err);
    rs_reading_free(&printed);
    return status;
}

static rs_status read_output_file(rs_reading *reading, const rs_rig *rig, const char *path, rs_error *err) {
    char *bytes;
    size_t size;
    RS_TRY(rs_file_read(&bytes, &size, path, RS_MAX_TEXT_BYTES, err));
    rs_status status = rs_read_bytes(reading, bytes, size, rig->flags->tables, err);
    free(bytes);
    return status == RS_OK ? add_printed_cases(&reading->result, rig, err) : status;
}

rs_status rs_rig_read_result(rs_reading *reading, rs_rig *rig, const char *output_path, rs_error *err) {
    if (rig->flags->time_command) return read_wall_time(reading, rig, err);
    struct stat info;
    bool wrote_file = stat(output_path, &info) == 0 && info.st_size > 0;
    rs_status status = wrote_file
                           ? read_output_file(reading, rig, output_path, err)
                           : rs_read_bytes(reading, rig->last.output, rig->last.output_size, rig->flags->tables, err);
    if (status == RS_OK) return rs_rewrites_check(rig->rewrites, &reading->result, rig->flags->tables, err);
    return rs_fail(err, status, "gave no usable result %s: %s%s", wrote_file ? "in $RELSPEED_OUTPUT" : "on stdout",
                   err->message, status == RS_UNSUPPORTED ? "; to time the command whole, add --time-command" : "");
}

/* The GPUs that the runner could see, with one that it used in front, since the first stands for all. */
static void describe_visible_gpus(json_t *environment, const rs_gpu_lease *used) {
    rs_gpu visible[RS_MAX_GPUS];
    size_t count = rs_gpu_list(visible);
    if (used->count) visible[0] = used->gpus[0];
    rs_host_describe_gpus(environment, visible, count);
}

rs_status rs_rig_fill_environment(rs_result *result, rs_rig *rig, rs_error *err) {
    const rs_gpu_lease *lease = &rig->gpus.lease;
    size_t n_given = rig->gpus.detects ? 0 : lease->count;
    if (json_object_size(result->environment) > 0) {
        rs_host_describe_gpus(result->environment, lease->gpus, n_given);
        return RS_OK;
    }
    if (!rig->local_environment || (lease->count && json_object_get(rig->local_environment, RS_GPU_UNUSED))) {
        json_decref(rig->local_environment);
        rig->local_environment = json_object();
        if (n_given)
            rs_host_describe_gpus(rig->local_environment, lease->gpus, n_given);
        else
            describe_visible_gpus(rig->local_environment, lease);
        if (rig->gpus.detects && !lease->count && rs_gpu_used(rig->local_environment))
            json_object_set_new(rig->local_environment, RS_GPU_UNUSED, json_string("yes"));
        rs_host_describe(rig->local_environment);
    }
    json_decref(result->environment);
    result->environment = json_incref(rig->local_environment);
    return result->environment ? RS_OK : rs_fail_memory(err);
}
