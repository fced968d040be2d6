/* Chooses the loop that a case's time came from, by holding each loop's pace against that time. */
#pragma once

#include "base/result.h"
#include "reporter/trace/loops.h"

/* The steps of a case that was the only one of its run, or whose range the loops lie in. None if no loop fits. */
rs_steps rs_choose_steps(rs_pool *pool, const rs_loops *loops, const rs_case *reported);

/* The steps of one case of a run: none unless a single loop keeps its time, and that loop keeps no other case's. */
rs_steps rs_choose_steps_among(rs_pool *pool, const rs_loops *loops, const rs_case *reported, const rs_result *all);
