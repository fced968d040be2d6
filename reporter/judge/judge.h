/* The judge: a pure function from a comparison to its verdict. docs/verdict.md explains the method. */
#pragma once

#include "reporter/judge/judgement.h"

/* Fails only for want of memory. Cheap enough to call at every look. */
rs_status rs_judge(rs_judgement *judgement, const rs_comparison *comparison, rs_error *err);
