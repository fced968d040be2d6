#include "model/check/finding.h"

#include <math.h>

static double severity(const rn_finding *finding) {
    double ratio = finding->error == 0 ? 0 : finding->error / finding->tolerance;
    return isnan(ratio) ? INFINITY : ratio;
}

void rn_check_part_add(rn_check_part *part, const rn_finding *finding) {
    part->compared++;
    part->failed += severity(finding) > 1;
    int place = part->n_worst;
    if (part->n_worst < RN_CHECK_WORST) part->n_worst++;
    /* Among equals the earlier stays ahead: it is the likelier cause. */
    for (; place > 0 && severity(&part->worst[place - 1]) < severity(finding); place--)
        if (place < RN_CHECK_WORST) part->worst[place] = part->worst[place - 1];
    if (place < RN_CHECK_WORST) part->worst[place] = *finding;
}
