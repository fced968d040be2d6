/* Linked into a copy of rn50 with --wrap=rn_cpu_run, it plants a real slowdown: the convolution of the layer named in
 * PLANTED_LAYER does its work many times over, to the same result. */
#include <stdlib.h>
#include <string.h>

#include "model/cpu/kernels.h"

enum { REPEATS = 400 };

void run_once(const rn_host_node *host, const rn_cpu_workspace *workspace) __asm__("__real_rn_cpu_run");
void run_planted(const rn_host_node *host, const rn_cpu_workspace *workspace) __asm__("__wrap_rn_cpu_run");

void run_planted(const rn_host_node *host, const rn_cpu_workspace *workspace) {
    const char *layer = getenv("PLANTED_LAYER");
    bool planted = layer && host->node->op == RN_CONV && strcmp(host->node->layer, layer) == 0;
    for (int i = 0; i < (planted ? REPEATS : 1); i++) run_once(host, workspace);
}
