/* The commands of rn50. */
#pragma once

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"

enum {
    RN_EXIT_WRONG = 1, /* a check found wrong results */
    RN_EXIT_ERROR = 2, /* bad usage or input, or work that could not run */
};

extern const rs_command rn_bench_command, rn_infer_command, rn_train_command, rn_check_command, rn_collectives_command,
    rn_env_command;

typedef enum { RN_FORMAT_TABLE, RN_FORMAT_JSON } rn_format;

#define RN_FORMAT_OPTION(offset)                                                                                       \
    {                                                                                                                  \
        "format", RS_OPTION_CHOICE, offset, .choices = "table|json", .fallback = "table",                              \
                                            .help = "what goes to standard output"                                     \
    }

/* Writes `text` to stdout at once, in place of any line of progress, and empties it. */
rs_status rn_print(rs_text *text, rs_error *err);

/* For a command that has files to finish. From now on Ctrl-C and SIGTERM are only noted (see base/interrupt.h), and
 * the loss of stdout's reader, which Ctrl-C also ends, is an error only at the end. */
void rn_defer_stops(void);

/* The file in which relspeed wants the result, or NULL. */
const char *rn_requested_output(void);
/* rn_files_check for that file, --output and --trace, which may be NULL. */
rs_status rn_check_result_files(const char *output, const char *trace, rs_error *err);
/* Prints `text`, and the result after it if the format is JSON; saves the result in both files. */
rs_status rn_deliver_result(rs_text *text, const rs_result *result, rn_format format, const char *output,
                            rs_error *err);
