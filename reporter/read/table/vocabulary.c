#include "reporter/read/table/vocabulary.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/unit.h"

enum { MAX_WORDS = 8, MAX_WORD_BYTES = 24 };

typedef struct {
    char word[MAX_WORDS][MAX_WORD_BYTES];
    size_t count;
} title_words;

/* The last word of a title is its subject: "max_tokens" is a number of tokens, and "batch_time" a time. */
static const char *const subjects[] = {
    [RS_TITLE_UNKNOWN] = "",
    [RS_TITLE_WORK] = "batch batches bs batchsize size sizes shape dim dims m n k b h w c d len length seq seqlen ctx "
                      "context tokens prompt heads hidden layer layers channels width height depth rows cols columns "
                      "elements elems resolution dtype type datatype precision quant quantization bits model network "
                      "net dataset input workload problem op operation operator function test suite group benchmark "
                      "case scenario task phase pass direction mode causal stride padding groups sparsity density "
                      "threads nthreads workers procs processes ranks world nodes gpus ngpus tp pp dp concurrency "
                      "clients users streams param params parameter parameters args arg metric",
    [RS_TITLE_METHOD] = "kernel backend provider impl implementation variant algo algorithm method engine framework "
                        "library lib runtime compiler config configuration layout format device gpu cpu arch tile "
                        "block blocks warps stages unroll fused opt strategy target platform",
    [RS_TITLE_RESULT] = "time times latency duration elapsed runtime throughput bandwidth bw speed mean avg average "
                        "median p50 wall real",
    [RS_TITLE_DETAIL] =
        "stddev stdev std sd sigma dev deviation var variance sem stderr mad cv rsd iqr ci spread noise "
        "jitter range margin error err min max minimum maximum lower upper low high lo hi q1 q3 p5 p10 "
        "p20 p25 p75 p80 p90 p95 p99 p999 outliers iterations iters niter rounds samples runs reps "
        "repeats repetitions trials loops warmup temp temperature power watts energy joules clock "
        "clocks freq frequency util utilization utilisation usage occupancy memory mem rss vram peak "
        "used allocs speedup ratio efficiency loss accuracy acc checksum cycles instructions misses",
    [RS_TITLE_SERIAL] =
        "run rep repeat repetition replicate replica trial iteration iter round sample attempt try epoch "
        "step i idx index id no nr row unnamed seed pid uuid date timestamp datetime ts stamp when at "
        "start end started finished created",
    [RS_TITLE_REMARK] = "note notes comment comments remark",
};

/* Words that end a title without being its subject: "temp_c", "run_id", "model_name". */
static const char suffixes[] = "id idx index no nr num number name count c f w celsius degc deg pct percent b kb mb gb "
                               "kib mib gib bytes utc 0 1 2";

static const char measured[] = "mem memory peak rss vram heap measured actual avg mean total generated output";

static void add_letter(title_words *out, char letter, bool starts_word) {
    if (starts_word && out->count == MAX_WORDS) memmove(out->word, out->word + 1, --out->count * MAX_WORD_BYTES);
    if (starts_word) out->word[out->count++][0] = '\0';
    char *word = out->word[out->count - 1];
    size_t size = strlen(word);
    if (size + 1 < MAX_WORD_BYTES) memcpy(word + size, (char[]){letter, '\0'}, 2);
}

/* Keeps the last few. "gpuTemp" and "gpu_temp" are both two words. */
static title_words split_words(const char *title, size_t size) {
    title_words out = {0};
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)title[i], before = i ? (unsigned char)title[i - 1] : ' ';
        if (isalnum(c)) add_letter(&out, (char)c, !isalnum(before) || (isupper(c) && islower(before)));
    }
    return out;
}

static rs_title_kind classify_word(const char *word) {
    for (rs_title_kind kind = 0; kind < RS_COUNT(subjects); kind++)
        if (rs_is_among(word, subjects[kind])) return kind;
    return RS_TITLE_UNKNOWN;
}

static rs_title_kind classify_words(title_words *words) {
    while (words->count > 1 && rs_is_among(words->word[words->count - 1], suffixes)) words->count--;
    rs_title_kind kind = classify_word(words->word[words->count - 1]);
    if (words->count == 1) return kind;
    /* "memory_size" may well be measured, and "tile_index" or "window_end" a parameter. */
    const char *before = words->word[words->count - 2];
    bool is_parameter = kind == RS_TITLE_WORK || kind == RS_TITLE_METHOD;
    if (is_parameter && rs_is_among(before, measured)) return RS_TITLE_UNKNOWN;
    bool of_parameter = classify_word(before) == RS_TITLE_WORK || classify_word(before) == RS_TITLE_METHOD;
    return kind == RS_TITLE_SERIAL && of_parameter && !strcasestr(words->word[words->count - 1], "date")
               ? RS_TITLE_UNKNOWN
               : kind;
}

rs_title_kind rs_classify_title(const char *title) {
    rs_title_parts parts = rs_guess_title_unit(title);
    title_words words = split_words(title, parts.stem_size);
    rs_better better = rs_unit_better(parts.unit);
    if (!words.count) return better ? RS_TITLE_RESULT : !*title || *title == '#' ? RS_TITLE_SERIAL : RS_TITLE_UNKNOWN;
    rs_title_kind kind = classify_words(&words);
    if (!better || kind == RS_TITLE_DETAIL || kind == RS_TITLE_SERIAL) return kind;
    /* "gpu_ms" is measured, but "timeout_ms" or "window_s" may be set. */
    return kind || better == RS_BETTER_HIGHER ? RS_TITLE_RESULT : RS_TITLE_UNKNOWN;
}

bool rs_is_date(const char *cell) {
    static const char *const shapes[] = {"[12][0-9][0-9][0-9][-/.][01][0-9][-/.][0-3][0-9]*",
                                         "*[0-9][/.][0-9]*[/.]20[0-9][0-9]*", "*[0-9]:[0-5][0-9]:[0-5][0-9]*",
                                         "20[0-9][0-9][01][0-9][0-3][0-9][-_T][0-2][0-9][0-5][0-9]*"};
    if (strlen(cell) > 40) return false;
    for (size_t i = 0; i < RS_COUNT(shapes); i++)
        if (fnmatch(shapes[i], cell, 0) == 0) return true;
    return false;
}

bool rs_is_label(const char *cell) {
    return cell && isalpha((unsigned char)*cell) && !strpbrk(cell, "0123456789") &&
           !rs_is_among(cell, "n/a na nan inf infinity none null");
}

rs_title_parts rs_split_title(const char *title) {
    size_t size = strlen(title), at = size;
    rs_title_parts out = {.stem_size = size};
    if (!size || title[size - 1] != ')') return out;
    int depth = 0;
    do {
        at--;
        depth += (title[at] == ')') - (title[at] == '(');
    } while (at && depth);
    if (depth) return out;
    const char *inner = strrchr(title, '(') + 1;
    snprintf(out.unit, sizeof out.unit, "%.*s", (int)strcspn(inner, ")"), inner);
    while (at && title[at - 1] == ' ') at--;
    out.stem_size = at;
    return out;
}

rs_title_parts rs_guess_title_unit(const char *title) {
    rs_title_parts out = rs_split_title(title);
    if (*out.unit) return out;
    size_t size = out.stem_size;
    if (size && title[size - 1] == ']') size--;
    size_t start = size;
    while (start && !strchr("_ .[-", title[start - 1])) start--;
    if (strcasestr(title, "_per_") || strcasestr(title, " per ")) start = 0;
    snprintf(out.unit, sizeof out.unit, "%.*s", (int)(size - start), title + start);
    /* These are more often a minimum, and the sizes H and S. */
    bool misleads = rs_is_among(out.unit, start ? "min h" : "min h s");
    if (misleads || !rs_unit_better(out.unit)) return (rs_title_parts){.stem_size = strlen(title)};
    out.stem_size = start;
    return out;
}
