/* What the logits of one image say. Of classes with equal logits, the lower number comes first. */
#pragma once

typedef struct {
    int class_number;
    double probability;
} rn_guess;

/* The `count` likeliest of `classes`, best first. */
void rn_rank_classes(rn_guess *top, int count, const float *logits, int classes);

/* How many classes come before `label`. */
int rn_place_of_label(int label, const float *logits, int classes);
