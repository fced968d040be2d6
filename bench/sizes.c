#include "bench/sizes.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/flags.h"

#define FIELD(name) offsetof(rn_size_options, name)
#define MAX_BYTES 0x1p40

static const rs_option size_options[] = {
    {"bytes", RS_OPTION_TEXT, FIELD(list), "SIZE,...", .fallback = "1K,1M,25M",
     .help = "sizes of a call's largest buffer; K, M and G are powers of 1024"},
    {"min-bytes", RS_OPTION_TEXT, FIELD(smallest), "SIZE", .help = "in place of --bytes: the first size of a sweep"},
    {"max-bytes", RS_OPTION_TEXT, FIELD(largest), "SIZE", .help = "the size that the sweep does not pass"},
    {"step-factor", RS_OPTION_INT, FIELD(factor), .min = 2, .max = 1 << 20, .fallback = "2",
     .help = "each size of the sweep is this many times the one before"},
};
const rs_option_group rn_size_group = RS_OPTION_GROUP("Sizes", size_options);

/* The size in the first `length` bytes of `text`. */
static rs_status parse_size(size_t *out, const char *flag, const char *text, size_t length, rs_error *err) {
    static const char units[] = "KMG";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
    if (end + (unit != NULL) != text + length || !(bytes >= 1 && bytes <= MAX_BYTES))
        return rs_fail(err, RS_INVALID, "--%s has \"%.*s\"; use a size from 1 to 1024G, such as 512, 64K or 1.5M", flag,
                       (int)length, text);
    *out = (size_t)bytes;
    return RS_OK;
}

static rs_status parse_list(rn_sizes *out, const char *text, rs_error *err) {
    do {
        if (out->count == RS_COUNT(out->bytes))
            return rs_fail(err, RS_INVALID, "--bytes has more than %zu sizes", out->count);
        size_t length = strcspn(text, ",");
        RS_TRY(parse_size(&out->bytes[out->count++], "bytes", text, length, err));
        text += length;
    } while (*text++);
    return RS_OK;
}

static rs_status sweep(rn_sizes *out, const rn_size_options *options, rs_error *err) {
    size_t smallest, largest;
    if (!options->smallest || !options->largest)
        return rs_fail(err, RS_INVALID, "a sweep needs both --min-bytes and --max-bytes");
    RS_TRY(parse_size(&smallest, "min-bytes", options->smallest, strlen(options->smallest), err));
    RS_TRY(parse_size(&largest, "max-bytes", options->largest, strlen(options->largest), err));
    if (smallest > largest)
        return rs_fail(err, RS_INVALID, "--min-bytes is %s; use no more than --max-bytes, %s", options->smallest,
                       options->largest);
    for (size_t bytes = smallest; bytes <= largest; bytes *= options->factor) out->bytes[out->count++] = bytes;
    return RS_OK;
}

rs_status rn_sizes_list(rn_sizes *out, const rn_size_options *options, const rs_args *args, rs_error *err) {
    out->count = 0;
    if (!options->smallest && !options->largest && rs_args_source(args, "step-factor") == RS_FROM_DEFAULT)
        return parse_list(out, options->list, err);
    RS_TRY(rn_flags_refuse(args, RN_FLAGS("bytes"), "beside a sweep; give one or the other", err));
    return sweep(out, options, err);
}
