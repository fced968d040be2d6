/* Warnings about thresholds that cannot be meant, or that hold nothing. */
#pragma once

#include "reporter/judge/judgement.h"

void rs_review_rules(rs_judgement *judgement);
