#include "bench/infer/ranking.h"

#include <math.h>

void rn_rank_classes(rn_guess *top, int count, const float *logits, int classes) {
    if (!count) return;
    for (int i = 0; i < classes; i++) {
        int place = i < count ? i : count;
        for (; place > 0 && logits[i] > logits[top[place - 1].class_number]; place--)
            if (place < count) top[place] = top[place - 1];
        if (place < count) top[place].class_number = i;
    }
    double highest = logits[top[0].class_number], total = 0;
    for (int i = 0; i < classes; i++) total += exp(logits[i] - highest);
    for (int i = 0; i < count; i++) top[i].probability = exp(logits[top[i].class_number] - highest) / total;
}

int rn_place_of_label(int label, const float *logits, int classes) {
    int before = 0;
    for (int i = 0; i < classes; i++) before += logits[i] > logits[label] || (logits[i] == logits[label] && i < label);
    return before;
}
