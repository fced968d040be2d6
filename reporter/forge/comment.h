/* The bot's one comment for a suite: found on any page by its marker and its author, and edited in place. */
#pragma once

#include "reporter/forge/forge.h"

/* The most text that every forge takes, with room left for the marker. */
enum { RS_COMMENT_MAX_BYTES = 64000 };

typedef struct {
    long pull;
    const char *suite; /* may be NULL */
    const char *sha;   /* the commit that it speaks of */
    bool is_current;   /* that commit is known to be the head; else no comment on another commit is replaced */
    const char *login; /* who the token is, for one that cannot ask; may be NULL */
    const char *markdown;
    const json_t *memo; /* kept in the comment, unseen, for the next run; may be NULL */
} rs_comment;

typedef enum { RS_COMMENT_CREATED, RS_COMMENT_EDITED, RS_COMMENT_UNCHANGED, RS_COMMENT_SUPERSEDED } rs_comment_fate;

/* Sets `*memo`, which the caller owns, to that of the comment as it stands; NULL if there is none. */
rs_status rs_comment_read_memo(json_t **memo, rs_forge *forge, const rs_comment *comment, rs_error *err);

/* Leaves one comment however often a request fails, and however many runs write at once: the oldest stays.
 * RS_INVALID means that the forge refused the text itself. */
rs_status rs_comment_write(rs_comment_fate *fate, rs_forge *forge, const rs_comment *comment, rs_error *err);
