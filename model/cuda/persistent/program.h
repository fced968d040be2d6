/* Writes each block's program (pass.h). It needs no CUDA, and only does arithmetic on the device's addresses. */
#pragma once

#include "model/cuda/persistent/layers.h"

typedef struct {
    const rn_graph *graph;
    const rn_layers *layers;
    char *arena, *mailboxes;
} rn_program_site;

/* With the RN_PASS_END. */
static inline int rn_program_length(const rn_layers *layers) { return layers->passes + 1; }

/* Fills rn_program_length zeroed passes. Product i of layer l reads its filters through tensor map 2l + i. */
void rn_program_write(rn_pass *passes, const rn_program_site *site, int block);
