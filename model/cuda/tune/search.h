/* Round 2: revises the shortlists' costs by what their choices take in the whole step. */
#pragma once

#include "model/cuda/tune/shortlist.h"

/* Takes the costs from the cache. Shortlists that it lacks are timed together if the tuner is searching, and otherwise
 * keep the costs of round 1. Progress is reported from `done` on. */
rs_status rn_search(rn_shortlists *lists, rn_tuner *tuner, double done, rs_error *err);
