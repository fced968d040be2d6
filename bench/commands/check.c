/* rn50 check: holds the plans that `bench` times against the CPU reference. */
#include "model/check/check.h"
#include "base/progress.h"
#include "bench/cases.h"
#include "bench/commands/commands.h"
#include "bench/replay.h"

typedef struct {
    rn_case_options cases;
    rn_session_options session;
    int replays;
    bool verbose;
} settings;

static const rs_option options[] = {
    {"replays", RS_OPTION_INT, offsetof(settings, replays), .max = 1000000,
     .help = "also repeat the first step this often, and require the same bits each time"},
    {"verbose", RS_OPTION_FLAG, offsetof(settings, verbose), .help = "list the largest errors even where all pass"},
};
static const rs_option_group group = RS_OPTION_GROUP("Checks", options);

static const char *verdict(bool passed) { return passed ? "ok" : "FAILED"; }

static void write_part(rs_text *out, const rn_check_part *part, bool verbose) {
    if (!part->compared) {
        rs_text_addf(out, "  %-6s %s: finite, but too chaotic to compare; raise --batch or --image-size\n", "-",
                     part->title);
        return;
    }
    rs_text_addf(out, "  %-6s %s: %d of %d tensors agree\n", verdict(!part->failed), part->title,
                 part->compared - part->failed, part->compared);
    for (int i = 0; i < part->n_worst && (i == 0 || i < part->failed || verbose); i++) {
        const rn_finding *f = &part->worst[i];
        rs_text_addf(out, "           error %.1e, limit %.1e: %s", f->error, f->tolerance, f->name);
        if (f->kernel[0]) rs_text_addf(out, " (%s)", f->kernel);
        rs_text_add_char(out, '\n');
    }
}

static void write_replays(rs_text *out, const rn_replay_outcome *outcome, const settings *s) {
    rs_text_addf(out, "  %-6s replays: %d of %d give the same bits\n", verdict(!outcome->differing),
                 s->replays - outcome->differing, s->replays);
    if (outcome->differing)
        rs_text_addf(out, "           first in %s%s\n", outcome->tensor->name,
                     s->session.deterministic ? "" : "; --deterministic rules out kernels that sum in any order");
}

static rs_status check_case(bool *passed, rn_session *session, const rn_case *c, const settings *s, rs_error *err) {
    rn_replay_outcome replayed = {0};
    rn_check_report report;
    RS_TRY(rn_case_prepare(session, c, err));
    rs_progress("%s: checking", c->name);
    if (s->replays) RS_TRY(rn_replay(&replayed, session->plan, s->replays, err));
    rn_model_config config = c->config;
    config.no_fusion = s->session.no_fusion;
    RS_TRY(rn_check_plan(&report, session->plan, &config, s->session.seed, err));
    *passed = report.passed && !replayed.differing;

    rs_text text = {0};
    rs_text_addf(&text, "%s on %s: %s\n", c->name, session->backend->name, verdict(*passed));
    for (int i = 0; i < RN_CHECK_PARTS; i++) write_part(&text, &report.parts[i], s->verbose);
    if (s->replays) write_replays(&text, &replayed, s);
    return rn_print(&text, err);
}

static rs_status run(int *exit_code, void *given, rs_args *args, rs_error *err) {
    settings *s = given;
    if (rs_args_source(args, "world") == RS_FROM_FLAG && (s->cases.worlds.count > 1 || s->cases.worlds.items[0] > 1))
        return rs_fail(err, RS_INVALID, "check runs one rank; `rn50 collectives` checks what passes between ranks");
    s->cases.worlds = (rs_int_list){{1}, 1};
    rn_session session = {0};
    rn_suite suite = {0};
    rs_status status;
    RS_CHECK(rn_session_open(&session, &s->session, err));
    RS_CHECK(rn_suite_create(&suite, &s->cases, &session, err));
    for (size_t i = 0; i < suite.count && status == RS_OK; i++) {
        bool passed = false;
        status = check_case(&passed, &session, &suite.cases[i], s, err);
        if (status != RS_OK) rs_error_prefix(err, "%s", suite.cases[i].name);
        if (!passed) *exit_code = RN_EXIT_WRONG;
    }
done:
    rn_suite_free(&suite);
    rn_session_close(&session);
    return status;
}

const rs_command rn_check_command = {
    .name = "check",
    .summary = "Hold this machine's results against the CPU reference",
    .details = "Checks the very plans that bench times, node by node and as a whole. Exits with 1 if any is wrong.",
    .examples = "rn50 check --batch 1,4 --precision tf32,bf16\n"
                "rn50 check --workload train --batch 2 --deterministic --replays 100",
    .settings_size = sizeof(settings),
    .groups = {{&rn_case_group, offsetof(settings, cases)},
               {&group, 0},
               {&rn_session_group, offsetof(settings, session)}},
    .run = run,
};
