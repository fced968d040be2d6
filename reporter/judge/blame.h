/* Where the time went: the few parts of a step that explain a loss. */
#pragma once

#include "reporter/judge/judgement.h"

/* Fills in the case's blame where both sides report parts. */
void rs_find_blame(rs_judgement *judgement, rs_judged_case *judged);
