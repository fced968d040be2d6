/* Takes secrets out of text. A CI masks them in its log, but not in what we post, save or push. They are
 * - the values of variables that are named like a token, secret, password or key, from eight characters up, also where
 *   a command line, a URL's query, a header or an object sets them, and
 * - the credentials in URLs. */
#pragma once

#include <stdbool.h>

#define RS_HIDDEN "***"

/* Learns the secrets that the environment holds. Call it before any are removed from there. */
void rs_secrets_learn_environment(void);
/* Learns the secrets that a command holds, which a tool may print by themselves. `command` may be NULL. */
void rs_secrets_learn_command(const char *command);

/* Replaces each secret with RS_HIDDEN, in place, and returns whether there was one. `text` may be NULL. */
bool rs_hide_secrets(char *text);
