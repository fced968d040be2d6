#include "reporter/measure/injection.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "reporter/trace/folder.h"
#include "tracer/format.h"

#define TRACE_FOLDER "trace"

/* As a command would see it with the changes so far; NULL if it is unset. */
static const char *value_of(const rs_variables *variables, const char *name) {
    for (size_t i = variables->count; i-- > 0;) {
        const char *rest = rs_after(variables->changes[i], name);
        if (rest && (*rest == '=' || !*rest)) return *rest ? rest + 1 : NULL;
    }
    return getenv(name);
}

static bool find_installed(rs_path *path, const char *folder, const char *name) {
    rs_path from_program;
    rs_error ignored;
    return rs_path_from_program(&from_program, folder, name, &ignored) == RS_OK &&
           realpath(from_program.text, path->text);
}

void rs_inject_python(rs_variables *variables) {
    rs_path folder;
    if (!find_installed(&folder, "../" RELSPEED_DATA_DIR, "python") || strchr(folder.text, ':')) return;
    const char *before = value_of(variables, "PYTHONPATH");
    if (!before) before = "";
    rs_variables_add(variables, "PYTHONPATH=%s%s%s", before, *before ? ":" : "", folder.text);
}

rs_status rs_find_tracer(rs_path *tracer, rs_error *err) {
    if (find_installed(tracer, "../" RELSPEED_MODULE_DIR, "tracer.so")) return RS_OK;
    return rs_fail(err, RS_UNSUPPORTED,
                   "this relspeed lacks its " RELSPEED_MODULE_DIR "/tracer.so; install it whole, not just the program");
}

void rs_inject_tracer(rs_variables *variables, const rs_scratch *scratch, bool probe) {
    rs_path tracer;
    rs_error ignored;
    if (rs_find_tracer(&tracer, &ignored) != RS_OK) return;
    rs_variables_add(variables, RS_TRACE_FOLDER_VARIABLE "=%s/" TRACE_FOLDER, scratch->path.text);
    rs_variables_add(variables, "CUDA_INJECTION64_PATH=%s", tracer.text);
    if (probe) {
        rs_variables_add(variables, RS_TRACE_PROBE_VARIABLE "=1");
        return;
    }
    rs_variables_add(variables, "NVTX_INJECTION64_PATH=%s", tracer.text);
    rs_variables_add(variables, "RELSPEED_TRACER=%s", tracer.text);
    const char *filter = value_of(variables, "RELSPEED_FILTER");
    if (filter) rs_variables_add(variables, "BENCHMARK_FILTER=%s", filter);
}

rs_status rs_empty_trace_folder(const rs_scratch *scratch, rs_error *err) {
    rs_path folder;
    RS_TRY(rs_path_join(&folder, scratch->path.text, TRACE_FOLDER, err));
    RS_TRY(rs_path_remove(folder.text, err));
    return rs_make_folders(folder.text, err);
}

rs_status rs_load_trace_folder(rs_trace *trace, const rs_scratch *scratch, rs_error *err) {
    rs_path folder;
    RS_TRY(rs_path_join(&folder, scratch->path.text, TRACE_FOLDER, err));
    return rs_trace_load(trace, folder.text, err);
}
