#include "reporter/read/speed_line.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/unit.h"

enum { USUAL_IMAGE_SIZE = 224 };

typedef struct {
    double value, rounding; /* half of the last digit's worth */
    char *unit;
} amount;

void rs_speed_line_name(rs_text *out, const json_t *settings) {
    const char *model = rs_json_get_string(settings, "model"), *workload = rs_json_get_string(settings, "workload");
    const char *precision = rs_json_get_string(settings, "precision");
    const json_t *shape = json_object_get(settings, "input_shape");
    if (!model || !workload || !precision || !json_array_size(shape)) return;
    double size[4], world = rs_json_get_number(settings, "world");
    for (size_t i = 0; i < RS_COUNT(size); i++) size[i] = rs_json_to_number(json_array_get(shape, i));
    if (strcmp(model, "resnet50") != 0) rs_text_addf(out, "%s/", model);
    rs_text_addf(out, "%s/%s/b%.0f", workload, precision, size[0]);
    if (world > 1) rs_text_addf(out, "/ddp%.0f", world);
    if (json_array_size(shape) == 4 && size[1] == 3 && size[2] == size[3]) {
        if (size[2] != USUAL_IMAGE_SIZE) rs_text_addf(out, "/%.0fpx", size[2]);
        return;
    }
    for (size_t i = 1; i < json_array_size(shape); i++)
        rs_text_addf(out, "%c%.0f", i == 1 ? '/' : 'x', rs_json_to_number(json_array_get(shape, i)));
}

/* Reads "4.102ms" up to `end`, and moves past that. */
static bool take_amount(amount *out, char **cursor, const char *end) {
    char *stop = strstr(*cursor, end), *number = *cursor + strspn(*cursor, " "), *unit;
    if (!stop || !isdigit((unsigned char)*number)) return false;
    *stop = '\0';
    *cursor = stop + strlen(end);
    out->value = strtod(number, &unit);
    const char *point = memchr(number, '.', (size_t)(unit - number)),
               *power = memchr(number, 'e', (size_t)(unit - number));
    double decimals = point ? (double)strspn(point + 1, "0123456789") : 0;
    out->rounding = 0.5 * pow(10, (power ? strtod(power + 1, NULL) : 0) - decimals);
    out->unit = rs_trim(unit);
    return *out->unit && !strchr(",.", *out->unit);
}

static rs_status take_json(json_t **out, char **cursor, const char *what, rs_error *err) {
    size_t size = 0;
    if (rs_json_parse_at(out, *cursor, &size, err) != RS_OK) return rs_fail(err, RS_INVALID, "%s is broken", what);
    *cursor += size;
    return RS_OK;
}

static rs_status take_shape(rs_speed_line *out, char **cursor, rs_error *err) {
    json_t *shape;
    RS_TRY(take_json(&shape, cursor, "input_shape", err));
    RS_TRY(rs_json_put(&out->settings, "input_shape", shape, err));
    bool whole = json_array_size(shape);
    for (size_t i = 0; i < json_array_size(shape); i++) whole &= json_integer_value(json_array_get(shape, i)) > 0;
    return whole ? RS_OK : rs_fail(err, RS_INVALID, "input_shape must be a list of sizes, such as [16, 3, 224, 224]");
}

static rs_status take_name(rs_speed_line *out, char **cursor, rs_error *err) {
    json_t *name;
    RS_TRY(take_json(&name, cursor, "the name after case=", err));
    rs_status status = rs_string_set(&out->name, json_string_value(name), err);
    json_decref(name);
    return status;
}

/* An option that we do not know may tell two cases apart, so it goes to `others`, for the end of the name. */
static rs_status read_option(rs_speed_line *out, rs_text *others, const char *option, rs_error *err) {
    const char *value;
    double world;
    if (!*option || strcasecmp(option, "ddp") == 0 || strcasecmp(option, "backward is enabled") == 0) return RS_OK;
    if (strcasecmp(option, "backward is disabled") == 0)
        return rs_json_put(&out->settings, "workload", json_string("infer"), err);
    if (strcasecmp(option, "shared GPU") == 0) return rs_json_put(&out->settings, "shared_gpu", json_true(), err);
    if (strcasecmp(option, "ddp_broadcast_buffers is disabled") == 0)
        return rs_json_put(&out->method, "broadcast_buffers", json_false(), err);
    if ((value = rs_after_any_case(option, "precision=")))
        return rs_json_put(&out->settings, "precision", rs_json_string(value), err);
    if ((value = rs_after_any_case(option, "world size=")) && rs_parse_number(&world, value))
        return rs_json_put(&out->settings, "world", rs_json_number(world), err);
    rs_text_addf(others, "/%s", option);
    return RS_OK;
}

static rs_status read_options(rs_speed_line *out, rs_text *others, char *cursor, rs_error *err) {
    for (char end = 0; end != ')';) {
        cursor += strspn(cursor, " ");
        if (rs_after_any_case(cursor, "input_shape=")) {
            cursor = strchr(cursor, '=') + 1;
            RS_TRY(take_shape(out, &cursor, err));
        } else if (rs_after_any_case(cursor, "case=\"")) {
            cursor = strchr(cursor, '"');
            RS_TRY(take_name(out, &cursor, err));
        }
        size_t size = strcspn(cursor, ",)");
        if (!(end = cursor[size])) return rs_fail(err, RS_INVALID, "the line ends before its \")\"; was it cut off?");
        cursor[size] = '\0';
        RS_TRY(read_option(out, others, rs_trim(cursor), err));
        cursor += size + 1;
    }
    return RS_OK;
}

/* Splits "LABEL MODEL". A network's name is one word, while "swin dataloader" and a case's name may be several. */
static const char *split_subject(rs_speed_line *out, char *subject) {
    char *space =
        out->name || json_object_get(out->settings, "input_shape") ? strrchr(subject, ' ') : strchr(subject, ' ');
    if (out->name && rs_ends_with(subject, out->name) && strlen(subject) > strlen(out->name))
        space = subject + strlen(subject) - strlen(out->name) - 1;
    if (space) *space = '\0';
    out->label = rs_trim(subject);
    return space ? rs_trim(space + 1) : "model";
}

static rs_status name_case(rs_speed_line *out, const char *model, const rs_text *others, rs_error *err) {
    rs_text name = {.failed = others->failed};
    if (json_object_get(out->settings, "input_shape")) {
        json_t *defaults = json_pack("{sosssssi}", "model", rs_json_string(model), "workload", "train", "precision",
                                     "fp32", "world", 1);
        name.failed |= json_object_update_missing(out->settings, defaults) != 0;
        json_decref(defaults);
    }
    if (out->name) return name.failed ? rs_fail_memory(err) : RS_OK;
    rs_speed_line_name(&name, out->settings);
    if (!name.size) rs_text_add(&name, model);
    rs_text_add(&name, rs_text_view(others));
    return rs_text_take(&out->name, &name, err);
}

/* A mark between two digits, as in "4,102ms" or "1 000", before the options begin. */
static bool has_misspelt_number(const char *times) {
    for (const char *c = times; *c && *c != ')' && !rs_after(c, ", "); c++)
        if (isdigit((unsigned char)c[0]) && c[1] && strchr(",' _", c[1]) && isdigit((unsigned char)c[2])) return true;
    return false;
}

/* Reads "4.102ms (= 205.1ms / 50", whose three numbers must agree. */
static rs_status take_times(rs_speed_line *out, char **cursor, rs_error *err) {
    amount each, total;
    if (has_misspelt_number(*cursor)) return rs_fail(err, RS_INVALID, RS_NOT_A_NUMBER, *cursor);
    if (!take_amount(&each, cursor, "(=") || !take_amount(&total, cursor, " / ") ||
        !((out->steps = strtod(*cursor, cursor)) >= 1))
        return rs_fail(err, RS_INVALID, "expected a time with its numbers written as in \"4.1ms (= 205.1ms / 50\"");
    double scale = rs_unit_factor(total.unit, each.unit) / out->steps;
    out->unit = each.unit;
    out->printed = each.value;
    out->value = total.value * scale;
    if (!(fabs(out->value - each.value) <= 1.001 * (each.rounding + total.rounding * scale)))
        return rs_fail(err, RS_INVALID, "%g%.20s is not %g%.20s / %g; was the line edited?", each.value, each.unit,
                       total.value, total.unit, out->steps);
    if (each.rounding < total.rounding * scale) out->value = each.value;
    return RS_OK;
}

rs_status rs_speed_line_parse(rs_speed_line *out, char *line, rs_error *err) {
    *out = (rs_speed_line){0};
    char *mark = strstr(line, " time: ");
    if (!mark) mark = strcasestr(line, " time: ");
    if (!mark || !strstr(mark, "(=")) return RS_OK;
    *mark = '\0';
    char *cursor = mark + strlen(" time: ");
    RS_TRY(take_times(out, &cursor, err));
    rs_text others = {0};
    rs_status status = read_options(out, &others, cursor, err);
    if (status == RS_OK) status = name_case(out, split_subject(out, line), &others, err);
    rs_text_free(&others);
    return status;
}

void rs_speed_line_free(rs_speed_line *line) {
    free(line->name);
    json_decref(line->settings);
    json_decref(line->method);
    *line = (rs_speed_line){0};
}
