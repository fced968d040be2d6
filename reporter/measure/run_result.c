#include "reporter/measure/run_result.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/decode.h"
#include "base/file.h"
#include "base/host.h"
#include "reporter/judge/hardware.h"

static rs_status read_wall_time(rs_reading *reading, const rs_finished_run *run, rs_error *err) {
    rs_case *whole;
    reading->format = "wall time";
    RS_TRY(rs_result_add_case(&whole, &reading->result, "command", "ms", err));
    return rs_case_add_sample(whole, run->process->wall_s * 1e3, err);
}

/* Of two programs in one command, one may write $RELSPEED_OUTPUT and the other print. What a program prints beside its
 * own file names some of the same cases, or has no unit of speed. */
static rs_status add_printed_cases(rs_result *written, const rs_finished_run *run, rs_error *err) {
    rs_reading printed;
    if (rs_read_bytes(&printed, run->process->output, run->process->output_size, run->flags->tables, err) != RS_OK)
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

static rs_status read_output_file(rs_reading *reading, const rs_finished_run *run, rs_error *err) {
    char *bytes;
    size_t size;
    RS_TRY(rs_file_read(&bytes, &size, run->output_path, RS_MAX_TEXT_BYTES, err));
    rs_status status = rs_read_bytes(reading, bytes, size, run->flags->tables, err);
    free(bytes);
    return status == RS_OK ? add_printed_cases(&reading->result, run, err) : status;
}

rs_status rs_read_run(rs_reading *reading, const rs_finished_run *run, rs_error *err) {
    if (run->flags->time_command) return read_wall_time(reading, run, err);
    struct stat info;
    bool wrote_file = stat(run->output_path, &info) == 0 && info.st_size > 0;
    rs_status status =
        wrote_file ? read_output_file(reading, run, err)
                   : rs_read_bytes(reading, run->process->output, run->process->output_size, run->flags->tables, err);
    if (status == RS_OK) return rs_rewrites_check(run->rewrites, &reading->result, run->flags->tables, err);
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

/* Google Benchmark names no hardware, and pytest-benchmark only the CPU, whatever the work ran on. */
static void add_missing_hardware(json_t *environment, const rs_gpu_lease *used) {
    if (json_object_get(environment, "gpu") || json_object_get(environment, "device")) return;
    json_t *local = json_object();
    rs_host_describe(local);
    rs_host_describe_gpus(local, used->gpus, used->count);
    json_t *missing = json_pack("{sO* sO* sO*}", "cpu", json_object_get(local, "cpu"), RS_GPU_SEEN,
                                json_object_get(local, "gpu"), "driver", json_object_get(local, "driver"));
    json_object_update_missing_new(environment, missing);
    json_decref(local);
}

rs_status rs_fill_environment(rs_result *result, json_t **local, const rs_gpu_guard *gpus, rs_error *err) {
    const rs_gpu_lease *lease = &gpus->lease;
    size_t n_given = gpus->detects ? 0 : lease->count;
    if (json_object_size(result->environment) > 0) {
        rs_host_describe_gpus(result->environment, lease->gpus, n_given);
        add_missing_hardware(result->environment, lease);
        return RS_OK;
    }
    if (!*local || (lease->count && json_object_get(*local, RS_GPU_UNUSED))) {
        json_decref(*local);
        *local = json_object();
        if (n_given)
            rs_host_describe_gpus(*local, lease->gpus, n_given);
        else
            describe_visible_gpus(*local, lease);
        if (gpus->detects && !lease->count && rs_gpu_used(*local))
            json_object_set_new(*local, RS_GPU_UNUSED, json_string("yes"));
        rs_host_describe(*local);
    }
    json_decref(result->environment);
    result->environment = json_incref(*local);
    return result->environment ? RS_OK : rs_fail_memory(err);
}
