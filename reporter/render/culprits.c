#include "reporter/render/culprits.h"

#include <math.h>
#include <string.h>

#include "reporter/render/findings.h"
#include "reporter/trace/parts.h"

const char *rs_change_name(rs_part_change change) {
    static const char *const names[] = {
        [RS_CHANGE_SLOWER] = "slower",        [RS_CHANGE_NEW] = "new",   [RS_CHANGE_MORE] = "more launches",
        [RS_CHANGE_FEWER] = "fewer launches", [RS_CHANGE_GONE] = "gone", [RS_CHANGE_REPLACED] = "replaced",
        [RS_CHANGE_SPREAD] = "spread",        [RS_CHANGE_HOST] = "idle", [RS_CHANGE_LAUNCHING] = "launching"};
    return names[change];
}

static const char *word_count(rs_pool *pool, double count) {
    return rs_pool_format(pool, "%g", count < 1 ? round(count * 100) / 100 : round(count * 10) / 10);
}

static const char *word_how_often(rs_pool *pool, double count) {
    return fabs(count - 1) < 0.05 ? "once a step" : rs_pool_format(pool, "%s times a step", word_count(pool, count));
}

static const char *word_change(const rs_report *report, const rs_culprit *c) {
    rs_pool *pool = report->pool;
    const char *verb = strcmp(c->kind, RS_KIND_KERNEL) == 0 ? "launched " : "",
               *now = word_how_often(pool, c->launches[1]);
    switch (c->change) {
    case RS_CHANGE_NEW: return rs_pool_format(pool, "new, %s%s", verb, now);
    case RS_CHANGE_MORE:
    case RS_CHANGE_FEWER:
        return rs_pool_format(pool, "%s%s instead of %s", verb, now, word_count(pool, c->launches[0]));
    case RS_CHANGE_GONE: return "gone";
    case RS_CHANGE_REPLACED: return rs_pool_format(pool, "in place of %s", c->base_kernel);
    case RS_CHANGE_SPREAD: return "a little in each";
    case RS_CHANGE_HOST:
        return c->share > 0 ? "the GPU stood idle for longer" : "the GPU had stood idle for this long before";
    case RS_CHANGE_LAUNCHING:
        return rs_pool_format(pool, "the GPU stood idle between %s launches instead of %s",
                              word_count(pool, c->launches[1]), word_count(pool, c->launches[0]));
    default:
        return rs_pool_format(pool, "%s became %s", rs_word_span(report, c->base_ms), rs_word_span(report, c->head_ms));
    }
}

static const char *word_size(rs_pool *pool, double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    while (unit + 1 < RS_COUNT(units) && bytes >= 10000) {
        bytes /= 1024;
        unit++;
    }
    return rs_pool_format(pool, "%.4g %s", bytes, units[unit]);
}

/* "4096x8", without the axes of 1 at its end. */
static const char *word_dimensions(rs_pool *pool, const json_t *metrics, const char *key) {
    const char *text = "";
    for (const char *axis = "zyx"; *axis; axis++) {
        double size = round(rs_json_get_number(metrics, rs_pool_format(pool, "%s_%c", key, *axis)));
        if (isnan(size)) return NULL;
        if (*text || size != 1 || *axis == 'x') text = rs_pool_format(pool, "%.0f%s%s", size, *text ? "x" : "", text);
    }
    return text;
}

typedef enum { COUNT, SIZE, DIMENSIONS } detail_type;

/* NULL where the metrics lack it. */
static const char *word_detail(rs_pool *pool, const json_t *metrics, const char *key, detail_type type) {
    if (type == DIMENSIONS) return word_dimensions(pool, metrics, key);
    double value = round(rs_json_get_number(metrics, key));
    return isnan(value) ? NULL : type == SIZE ? word_size(pool, value) : rs_pool_format(pool, "%.0f", value);
}

/* The figures of a launch are means, which other launches of the same kernel would shift. */
static const char *word_details(rs_pool *pool, const rs_culprit *c) {
    static const struct {
        const char *key, *title;
        detail_type type;
        bool varies;
    } details[] = {{"registers", "registers", COUNT, false},      {"local_bytes", "spills and stack", SIZE, false},
                   {"shared_bytes", "shared memory", SIZE, true}, {"grid", "grid", DIMENSIONS, true},
                   {"block", "block", DIMENSIONS, true},          {"bytes", "size", SIZE, true}};
    bool as_often = c->change == RS_CHANGE_SLOWER || c->change == RS_CHANGE_REPLACED;
    const char *text = "";
    for (size_t i = 0; i < RS_COUNT(details); i++) {
        const char *before = word_detail(pool, c->metrics[0], details[i].key, details[i].type);
        const char *after = word_detail(pool, c->metrics[1], details[i].key, details[i].type);
        if (before && after && strcmp(before, after) != 0 && (as_often || !details[i].varies))
            text =
                rs_pool_format(pool, "%s%s %s from %s to %s", text, *text ? "," : ";", details[i].title, before, after);
    }
    const char *size = c->change == RS_CHANGE_NEW ? word_detail(pool, c->metrics[1], "bytes", SIZE) : NULL;
    if (size) return rs_pool_format(pool, ", %s in all", size);
    return c->companion ? rs_pool_format(pool, ", each with a %s, as in .item()", c->companion) : text;
}

static const char *word_culprit(const rs_report *report, const rs_culprit *c) {
    rs_pool *pool = report->pool;
    double ms = c->head_ms - c->base_ms;
    const char *name = c->n_parts == 1                 ? c->name
                       : c->change == RS_CHANGE_SPREAD ? rs_pool_format(pool, "%zu %s", c->n_parts, c->name)
                                                       : rs_pool_format(pool, "%s (%zu variants)", c->name, c->n_parts);
    const char *share = ms > 0 ? rs_pool_format(pool, ", %.0f%% of the loss", 100 * c->share) : "";
    return rs_pool_format(pool, "%s %s%s ± %s%s: %s%s", name, ms > 0 ? "+" : "", rs_word_span(report, ms),
                          rs_word_span(report, ceil(c->margin_ms * 1e4) / 1e4), share, word_change(report, c),
                          word_details(pool, c));
}

static void word_traced_blame(const rs_report *report, rs_row *row) {
    const rs_blame *blame = &row->judged->blame;
    if (blame->problem)
        rs_report_add(report, &row->blame, rs_pool_format(report->pool, "no blame: %s", blame->problem));
    if (!(blame->loss_ms > 0)) return;
    for (size_t i = 0; i < blame->n_culprits; i++)
        rs_report_add(report, &row->blame, word_culprit(report, &blame->culprits[i]));
    if (blame->unexplained_ms >= 0.25 * blame->loss_ms)
        rs_report_add(
            report, &row->blame,
            rs_pool_format(report->pool, "%s, %.0f%% of the loss, cannot be told from the noise of the traces",
                           rs_word_span(report, blame->unexplained_ms), 100 * blame->unexplained_ms / blame->loss_ms));
}

const char *rs_word_part(const rs_report *report, const rs_culprit *part) {
    if (part->n_parts > 1) return rs_pool_format(report->pool, "%s (%zu parts)", part->name, part->n_parts);
    if (!part->phase || strcmp(part->phase, part->name) == 0) return part->name;
    return rs_pool_format(report->pool, "%s %s", part->name, part->phase);
}

const char *rs_word_kernel_change(const rs_report *report, const rs_culprit *part) {
    return part->head_kernel ? rs_pool_format(report->pool, ", %s became %s", part->base_kernel, part->head_kernel)
                             : "";
}

static const char *word_own_part(const rs_report *report, const rs_culprit *culprit) {
    return rs_pool_format(report->pool, "%s +%s, %.0f%% of the loss%s", rs_word_part(report, culprit),
                          rs_word_span(report, culprit->head_ms - culprit->base_ms), 100 * culprit->share,
                          rs_word_kernel_change(report, culprit));
}

void rs_word_blame(const rs_report *report, rs_row *row) {
    const rs_blame *blame = &row->judged->blame;
    if (blame->traced || blame->problem) word_traced_blame(report, row);
    if (blame->traced || !(blame->loss_ms > 0)) return;
    double named = 0;
    for (size_t i = 0; i < blame->n_culprits; i++) {
        rs_report_add(report, &row->blame, word_own_part(report, &blame->culprits[i]));
        named += blame->culprits[i].share;
    }
    if (named > 1.5)
        rs_report_add(report, &row->blame,
                      "these far exceed the loss: other parts got faster, or the profile is too noisy to trust");
    double unexplained = blame->unexplained_ms / blame->loss_ms;
    if (unexplained >= 0.25)
        rs_report_add(report, &row->blame,
                      rs_pool_format(report->pool, "%s, %.0f%% of the loss, is not explained by the parts",
                                     rs_word_span(report, fmin(blame->unexplained_ms, blame->loss_ms)),
                                     100 * fmin(unexplained, 1)));
    else if (!blame->n_culprits)
        rs_report_add(report, &row->blame, "the loss is spread thinly over many kinds of part");
}
