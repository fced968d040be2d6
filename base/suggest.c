#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_WORD = 48 };

static int folded(char c) { return c == '_' ? '-' : tolower((unsigned char)c); }
static bool same(char a, char b) { return folded(a) == folded(b); }
static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Insertions, deletions, replacements and swaps of neighbours each count one. */
static size_t edit_distance(const char *a, size_t n, const char *b, size_t m) {
    size_t cost[MAX_WORD + 1][MAX_WORD + 1];
    for (size_t i = 0; i <= n; i++) {
        for (size_t j = 0; j <= m; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            size_t replaced = cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]);
            cost[i][j] = least(replaced, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[n][m];
}

void rs_suggest(rs_suggestion *suggestion, const char *known) {
    size_t n = strlen(suggestion->typed), m = strlen(known);
    if (n > MAX_WORD || m > MAX_WORD) return;
    size_t distance = edit_distance(suggestion->typed, n, known, m);
    bool contained = least(n, m) >= 3 && (strstr(known, suggestion->typed) || strstr(suggestion->typed, known));
    if (distance > (n + 2) / 3 && !contained) return;
    if (suggestion->best && distance >= suggestion->distance) return;
    suggestion->best = known;
    suggestion->distance = distance;
}
