/* Tells secrets by the names that they are given, in the environment and in text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { RS_SHORTEST_SECRET = 8 };
#define RS_ENDS_WORD " \t\r\n\"'`<>"

/* By words, so that PGPASSWORD and apiKey are secrets, but TOKENIZER and KEYBOARD are not. */
bool rs_name_may_be_secret(const char *name, size_t length);
/* Stricter, for flags and the keys of objects: api_key and hf-token are secrets, but sort_key and max-tokens are not.
 */
bool rs_name_is_surely_secret(const char *name, size_t length);

typedef struct {
    const char *start;
    size_t length;
    bool is_sure; /* so the same text is a secret wherever else it stands */
} rs_named_value;

/* Finds the next value that `text` gives to a secret's name, as in API_KEY=VALUE, --api-key VALUE, ?token=VALUE,
 * "password": "VALUE", Authorization: Bearer VALUE and -u USER:VALUE. Start with `*value` zeroed. */
bool rs_next_named_secret(rs_named_value *value, const char *text);
