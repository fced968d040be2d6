/* What is not the same on all sides: software, settings and kernels. Reports show it. */
#pragma once

#include "reporter/judge/judgement.h"

void rs_find_differences(rs_judgement *judgement);
