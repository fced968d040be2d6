#include "bench/commands/commands.h"

#include <stdlib.h>

#include "base/progress.h"

rs_status rn_print(rs_text *text, rs_error *err) {
    char *content;
    RS_TRY(rs_text_take(&content, text, err));
    rs_progress_clear();
    fputs(content, stdout);
    fflush(stdout);
    free(content);
    return RS_OK;
}
