/* The two ends of a host-to-host step. */
#include "model/reference/ops.h"

void rn_reference_normalise(const rn_host_node *host) {
    const rn_colours *colours = host->node->colours;
#pragma omp parallel for
    for (size_t i = 0; i < host->out.y.count; i++) {
        size_t colour = i % RS_COUNT(colours->mean);
        double x = host->in.x.bytes[i] / 255.0, mean = colours->mean[colour], deviation = colours->deviation[colour];
        rn_put(&host->out.y, i, (x - mean) / deviation, (x + mean) / deviation);
    }
}

void rn_reference_argmax(const rn_host_node *host) {
    int classes = host->in.x.shape.c;
    for (int n = 0; n < host->in.x.shape.n; n++) {
        const float *logits = host->in.x.values + (size_t)n * classes;
        int best = 0;
        for (int c = 1; c < classes && !isnan(logits[best]); c++)
            if (!(logits[c] <= logits[best])) best = c;
        host->out.y.labels[n] = best;
    }
}
