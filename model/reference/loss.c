/* Mean cross-entropy, and its gradient. */
#include "model/reference/ops.h"

static double log_sum_exp(const float *logits, int classes) {
    double highest = logits[0], sum = 0;
    for (int c = 1; c < classes; c++) highest = fmax(highest, logits[c]);
    for (int c = 0; c < classes; c++) sum += exp(logits[c] - highest);
    return highest + log(sum);
}

void rn_reference_loss(const rn_host_node *host) {
    int batch = host->in.x.shape.n, classes = host->in.x.shape.c;
    double loss = 0, terms = 0, scale = (double)host->node->scale / batch;
    for (int n = 0; n < batch; n++) {
        const float *logits = host->in.x.values + (size_t)n * classes;
        int label = host->in.labels.labels[n];
        double total = log_sum_exp(logits, classes);
        loss += total - logits[label];
        terms += 1 + fabs(total) + fabsf(logits[label]);
        for (int c = 0; c < classes; c++) {
            /* An exponent's rounding becomes the power's relative error. */
            double chance = exp(logits[c] - total), exponent = 1 + fabs(total) + fabsf(logits[c]);
            rn_put(&host->out.dx, (size_t)n * classes + c, scale * (chance - (c == label)),
                   scale * (chance * exponent + (c == label)));
        }
    }
    rn_put(&host->out.y, 0, loss / batch, terms / batch);
}
