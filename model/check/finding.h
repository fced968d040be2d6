/* Collecting the findings of one part of a check. */
#pragma once

#include "model/check/check.h"

/* Counts the finding, and keeps it if it is among the worst. */
void rn_check_part_add(rn_check_part *part, const rn_finding *finding);
