/* The forge's token: it comes from the environment, and leaves it before any child starts. */
#pragma once

#include "reporter/forge/job.h"

/* Copies RELSPEED_TOKEN, or else the forge's usual variable, to `*token`, which stays NULL without either. Then wipes
 * every forge's token variables, and any other that holds one of their values. The caller frees `*token`. */
rs_status rs_token_take(char **token, rs_forge_kind forge, const rs_job *job, rs_error *err);
