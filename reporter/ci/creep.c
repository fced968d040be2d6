#include "reporter/ci/creep.h"

#include <stdlib.h>

#include "reporter/history/drift.h"
#include "reporter/measure/baselines.h"

static const char *without_history_prefix(const char *anchor) {
    const char *revision = rs_after(anchor, RS_HISTORY_SIDE);
    return revision ? revision : anchor;
}

const char *rs_creep_anchor_of_push(const rs_compare_flags *flags, const rs_args *args, const json_t *head_config) {
    bool typed = rs_args_source(args, "anchor") == RS_FROM_FLAG;
    const char *anchor = typed ? flags->gate.anchor : rs_json_get_string(head_config, "anchor");
    return anchor && flags->runner.run ? without_history_prefix(anchor) : anchor;
}

rs_status rs_creep_tell(rs_comparison *comparison, const rs_history_place *history, const char *base,
                        const char *anchor, rs_error *err) {
    char *since = NULL;
    size_t n_notes = comparison->n_notes;
    if (anchor && !rs_names_baseline(anchor))
        rs_remote_resolve(&since, &history->access, without_history_prefix(anchor), &(rs_error){0});
    rs_status status = rs_history_note_drift(comparison, history, base, since, err);
    free(since);
    if (status != RS_OK || !anchor || comparison->n_notes > n_notes) return status;
    return rs_comparison_add_note(comparison, err,
                                  "The anchor %s gates the branch's own job, which runs on a push, and no "
                                  "pull request.",
                                  anchor);
}
