/* "Did you mean": the known word that is nearest to a misspelt one. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *typed;
    const char *best; /* NULL while no word is near enough */
    size_t distance;
} rs_suggestion;

/* Start from {.typed = word} and offer each known word. Letter case, and `_` for `-`, make no difference. */
void rs_suggest(rs_suggestion *suggestion, const char *known);
