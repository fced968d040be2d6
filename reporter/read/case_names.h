/* A case is named as its tool names it. Only where that is not enough does the name get more:
 *
 *     conv/batch=64     the cases called "conv" differ in the parameter "batch"
 *     copy/64#2         the second benchmark called "copy/64", where nothing else tells them apart
 *     prompt[many…1f3a  the start and a hash of a name that is longer than the limit
 */
#pragma once

#include "base/json.h"

typedef struct {
    char *stem;         /* the tool's own name */
    json_t *keys;       /* all parameters: an object of strings, or NULL */
    const char *family; /* static, or NULL: see rs_case_id */
    size_t instance;
} rs_name_parts;

/* Each of these replaces the owned string `*out`. */

/* A name that differs whenever any of the parts does. It is the stem itself where there is nothing else. */
rs_status rs_name_identity(char **out, const rs_name_parts *name, rs_error *err);

/* Records in `*variety`, which starts as NULL, which keys differ among the names that it is given. */
rs_status rs_name_survey(json_t **variety, const rs_name_parts *name, rs_error *err);
/* The name that users see, once every name has been surveyed. */
rs_status rs_name_final(char **out, const rs_name_parts *name, const json_t *variety, rs_error *err);

/* How many bytes of a final name are surely the tool's own, and so can be asked of a runner; 0 if it was shortened. */
size_t rs_name_stem_size(const char *name);
