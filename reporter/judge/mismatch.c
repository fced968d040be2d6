#include "reporter/judge/mismatch.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* The settings that define the work, each under its usual names, in lower case and without punctuation. Any other
 * setting says how the work is done, and is merely shown where it differs. */
#define PRECISION " precision dtype datatype "
static const char *const work_settings[] = {
    PRECISION,
    " model modelname network arch architecture ",
    " workload task mode phase ",
    " dataset ",
    " measurement ",
    " inputshape inputshapes shape shapes dims ",
    " batch batchsize bs nbatch ",
    " microbatch microbatchsize ",
    " globalbatch globalbatchsize ",
    " localbatch localbatchsize perdevicebatchsize pergpubatchsize batchsizepergpu perdevicetrainbatchsize ",
    " trainbatch trainbatchsize ",
    " evalbatch evalbatchsize perdeviceevalbatchsize ",
    " imagesize imgsize resolution ",
    " height ",
    " width ",
    " channels ",
    " size inputsize problemsize length elements numelements numel count ",
    " m ",
    " n ",
    " k ",
    " rows ",
    " cols columns ",
    " seq seqlen seqlength sequencelength contextlength ",
    " maxseqlen maxseqlength ",
    " numprompts numrequests ",
    " vocab vocabsize ",
    " inputlen inputlength inputtokens promptlen promptlength prompttokens ",
    " outputlen outputlength outputtokens maxnewtokens maxtokens ",
    " tokens numtokens ",
    " hidden hiddensize hiddendim dmodel nembd embeddim ",
    " layers numlayers nlayers depth ",
    " heads numheads nheads ",
    " headdim ",
    " concurrency ",
    " world worldsize ranks numranks nranks gpus numgpus ngpus nproc ",
    " tp tpsize tensorparallelsize ",
    " pp ppsize pipelineparallelsize ",
    " nodes numnodes nnodes ",
};

static const double default_rtol = 1e-3;

const char *rs_setting_text(rs_pool *pool, const json_t *value) {
    if (!value || json_is_string(value)) return json_string_value(value);
    rs_text text = {0};
    if (json_is_number(value))
        rs_text_add_number(&text, json_number_value(value));
    else
        rs_json_write_line(&text, value);
    const char *copy = rs_pool_format(pool, "%s", rs_text_view(&text));
    rs_text_free(&text);
    return copy;
}

bool rs_case_shares_gpu(const rs_case *c) { return json_is_true(json_object_get(c->settings, "shared_gpu")); }

/* The entry of `work_settings` that holds a key such as "batch_size" or "batchSize"; NULL if none does. */
static const char *names_of(const char *key) {
    char word[32] = " ";
    size_t size = 1;
    for (; *key && size + 2 < sizeof word; key++)
        if (isalnum((unsigned char)*key)) word[size++] = (char)tolower((unsigned char)*key);
    word[size] = ' ';
    for (size_t i = 0; i < RS_COUNT(work_settings); i++)
        if (strstr(work_settings[i], word)) return work_settings[i];
    return NULL;
}

/* The head's value for the other side's `key`: under that key, or else under another name that only the head uses. */
static const json_t *heads_setting(const rs_match *match, const char *key) {
    json_t *value = json_object_get(match->head->settings, key);
    if (value) return value;
    const char *own_key;
    json_object_foreach(match->head->settings, own_key, value) {
        if (names_of(own_key) == names_of(key) && !json_object_get(match->other->settings, own_key)) return value;
    }
    return NULL;
}

static bool same_setting(rs_pool *pool, const json_t *a, const json_t *b) {
    return json_equal(a, b) || strcmp(rs_setting_text(pool, a), rs_setting_text(pool, b)) == 0;
}

static bool is_precision(const char *key) { return names_of(key) && strcmp(names_of(key), PRECISION) == 0; }

/* A config that matches bf16 with tf32 means to compare them, and their outputs cannot agree. */
static bool compares_precisions(const rs_match *match) {
    const char *key;
    json_t *theirs;
    if (!match->renamed) return false;
    json_object_foreach(match->other->settings, key, theirs) {
        const json_t *ours = is_precision(key) ? heads_setting(match, key) : NULL;
        if (ours && !same_setting(match->pool, ours, theirs)) return true;
    }
    return false;
}

static const char *place(const rs_match *match) {
    static const char *const places[] = {"on the base", "in a later run of it", "on the reference", "on the anchor"};
    return match->head == match->other ? "on the head" : places[match->role];
}

static const char *say_other_work(const rs_match *match, const char *key, const json_t *ours, const json_t *theirs) {
    return rs_pool_format(match->pool, "the sides did different work: %s is %s on the head and %s %s", key,
                          ours ? rs_setting_text(match->pool, ours) : "missing", rs_setting_text(match->pool, theirs),
                          place(match));
}

/* All that a reader keeps as "parameters" defines the work. Which of them a tool prints changes with its version. */
static const char *other_parameters(const rs_match *match) {
    const char *key;
    json_t *theirs;
    json_object_foreach(json_object_get(match->other->settings, "parameters"), key, theirs) {
        const json_t *ours = json_object_get(json_object_get(match->head->settings, "parameters"), key);
        if (ours && !same_setting(match->pool, ours, theirs) && !(match->renamed && is_precision(key)))
            return say_other_work(match, key, ours, theirs);
    }
    return NULL;
}

const char *rs_match_other_work(const rs_match *match) {
    const char *key;
    json_t *theirs;
    if (json_equal(match->head->settings, match->other->settings)) return NULL;
    json_object_foreach(match->other->settings, key, theirs) {
        if (!names_of(key) || (match->renamed && is_precision(key))) continue;
        const json_t *ours = heads_setting(match, key);
        if (ours ? same_setting(match->pool, ours, theirs) : !match->live || match->role == RS_REFERENCE) continue;
        return say_other_work(match, key, ours, theirs);
    }
    return other_parameters(match);
}

static bool share_a_check(const rs_check *a, const rs_check *b) {
    return a->name && b->name && strcmp(a->name, b->name) == 0;
}

/* A reference is another program, whose checks are its own. */
const char *rs_match_dropped_check(const rs_match *match) {
    const rs_check *ours = &match->head->check, *theirs = &match->other->check;
    if (match->role == RS_REFERENCE || share_a_check(ours, theirs) || compares_precisions(match)) return NULL;
    const char *name = theirs->name ? theirs->name : match->role == RS_HEAD ? ours->name : NULL;
    if (!name) return NULL;
    return rs_pool_format(match->pool, "its output cannot be compared: the head %s the check \"%s\"",
                          match->role == RS_HEAD ? "gives in only some of its runs" : "has dropped", name);
}

/* The other side's tolerance holds, so that a change cannot widen its own. Only a reference may leave it to us. */
static double tolerance(const rs_match *match) {
    double ours = match->head->check.rtol, theirs = match->other->check.rtol;
    if (theirs > 0) return theirs;
    return ours > 0 && match->role == RS_REFERENCE ? ours : default_rtol;
}

const char *rs_match_not_finite(const rs_match *match) {
    const rs_check *check = &match->other->check;
    for (size_t i = 0; i < check->n_values; i++)
        if (!isfinite(check->values[i]))
            return rs_pool_format(match->pool, "wrong output: the check \"%s\" is not a finite number %s", check->name,
                                  place(match));
    return NULL;
}

const char *rs_match_wrong_output(const rs_match *match) {
    const rs_check *head = &match->head->check, *other = &match->other->check;
    const char *where = place(match);
    const char *advice =
        match->role == RS_BASE ? "; if that is meant, rename the check, which a maintainer can accept" : "";
    rs_pool *pool = match->pool;
    if (head == other || !share_a_check(head, other) || compares_precisions(match)) return NULL;
    if (head->n_values != other->n_values)
        return rs_pool_format(pool, "wrong output: the check \"%s\" has %zu values on the head and %zu %s%s",
                              head->name, head->n_values, other->n_values, where, advice);
    double rtol = tolerance(match);
    /* The error of a value near zero means nothing beside itself, so each is held to the size of the largest. */
    double largest = 0;
    for (size_t i = 0; i < other->n_values; i++) largest = fmax(largest, fabs(other->values[i]));
    for (size_t i = 0; i < head->n_values; i++) {
        double a = head->values[i], b = other->values[i];
        if (fabs(a - b) <= rtol * largest) continue;
        return rs_pool_format(pool,
                              "wrong output: value %zu of the check \"%s\" is %.7g on the head and %.7g %s, "
                              "beyond the relative tolerance of %g%s",
                              i + 1, head->name, a, b, where, rtol, advice);
    }
    return NULL;
}
