/* The label that accepts a loss covers what the comment showed when the label was added, and no later or larger loss.
 * The comment's memo holds what it shows, what is accepted, and which adding of the label did that. */
#pragma once

#include "reporter/forge/comment.h"

/* Starts zeroed, which stands for a pull request without the label. */
typedef struct {
    json_int_t labelling; /* the id of the event that added the label; -1 if the forge does not tell */
    bool is_new;          /* no run has seen that event yet */
    json_t *accepted;     /* see losses.h; may be NULL */
} rs_acceptance;

/* For a pull request that has `label`. `comment` says which comment to read. */
rs_status rs_acceptance_read(rs_acceptance *acceptance, rs_forge *forge, const rs_comment *comment, const char *label,
                             rs_error *err);

/* The memo for a comment that shows the losses `shown`, which may be NULL. It is NULL if there is nothing to keep. */
rs_status rs_acceptance_write_memo(json_t **memo, const rs_acceptance *acceptance, json_t *shown, rs_error *err);
