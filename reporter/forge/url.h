/* Addresses: building them from users' text, and following those that a server names without leaving its origin. */
#pragma once

#include "base/text.h"

/* Appends `piece` with all but letters, digits and "-._~" percent-encoded. */
void rs_url_add_encoded(rs_text *url, const char *piece);

/* Refuses what is not a plain http or https address: one with a password, a query or a fragment. */
rs_status rs_url_check_base(const char *url, rs_error *err);

/* Resolves `reference`, as in a Location or Link header, against `from`. The caller frees `*out`. A result with
 * another scheme, host or port is refused, since the token would travel with it. */
rs_status rs_url_follow(char **out, const char *from, const char *reference, rs_error *err);

/* Finds the target with rel="next" in the value of a Link header. Returns its start and length, or NULL. */
const char *rs_url_next_link(size_t *length, const char *header);
