/* The files that a side's build or run has used. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/json.h"
#include "base/path.h"

enum { RS_FILE_READ = 1, RS_FILE_EXECUTED = 2, RS_FILE_WRITTEN = 4 };

/* Starts zeroed. */
typedef struct {
    json_t *files;   /* the keys are real paths; NULL while no command has been added */
    rs_text records; /* what is saved: each file under the name that it was asked for */
    bool incomplete; /* a command could not be traced, or left its work to a daemon or another machine */
} rs_footprint;

typedef struct {
    const char *log; /* see base/process_files.h; NULL if the command could not be traced */
    struct timespec start;
    const char *home; /* the side's own folder, or NULL */
    bool is_build;    /* what lies outside `home` is stamped, so that a later change to it shows */
} rs_traced_command;

rs_status rs_footprint_add(rs_footprint *footprint, const rs_traced_command *command, rs_error *err);
void rs_footprint_free(rs_footprint *footprint);

/* The RS_FILE_ bits of a real path; 0 if it was not used. */
unsigned rs_footprint_use(const rs_footprint *footprint, const char *path);
static inline bool rs_footprint_reads(const rs_footprint *footprint, const char *path) {
    return rs_footprint_use(footprint, path) & (RS_FILE_READ | RS_FILE_EXECUTED);
}

/* Whether a file outside its home that the build wrote has other content now. */
bool rs_footprint_was_overwritten(const rs_footprint *build, const char *path);

rs_status rs_footprint_save(const rs_footprint *footprint, const char *path, rs_error *err);

/* Loads a build's footprint if all that it used from outside its home, such as compilers, headers and libraries, is
 * still the same. Else it leaves `footprint` zeroed, and `changed` holds the first file that differs, if one is known.
 */
bool rs_footprint_load_current(rs_footprint *footprint, rs_path *changed, const char *path);
