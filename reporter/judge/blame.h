/* Where the time went: the few parts of a step that explain a loss. */
#pragma once

#include "reporter/judge/judgement.h"

/* Fills in the case's blame from the parts that both sides report, or else from their traces. */
void rs_find_blame(rs_judgement *judgement, rs_judged_case *judged);
