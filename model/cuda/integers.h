/* Integer arithmetic for the host code that cuts work into tiles. */
#pragma once

static inline int rn_smaller(int a, int b) { return a < b ? a : b; }
static inline int rn_larger(int a, int b) { return a > b ? a : b; }
static inline int rn_divide_up(int a, int b) { return (a + b - 1) / b; }
