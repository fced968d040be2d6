/* Holds one case to each of its limits. */
#pragma once

#include "reporter/judge/gather.h"
#include "reporter/judge/interval.h"

/* Decides which tests the case has and which of them gate. Returns how many gate on an interval. */
size_t rs_plan_tests(rs_judgement *judgement, rs_evidence *evidence, bool unlike_hardware);

/* Runs those tests and gives the case its verdict. */
void rs_run_tests(rs_judgement *judgement, rs_evidence *evidence, rs_risks risks);
