#include "reporter/trace/names.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

enum { MAX_NAME_BYTES = 400, SHORT_BYTES = 56, MAX_LABEL_BYTES = 80, MAX_DEPTH = 64 };

/* Template arguments that say nothing of what a kernel does: types of numbers, and the plumbing of PyTorch and CUB. */
static const char *const dull_arguments[] = {"void",         "bool",
                                             "true",         "false",
                                             "char",         "short",
                                             "int",          "long",
                                             "signed",       "unsigned",
                                             "float",        "double",
                                             "half",         "complex",
                                             "*_t",          "__*",
                                             "Half",         "BFloat16",
                                             "Float[48]*",   "float[24]",
                                             "array",        "tuple",
                                             "*[tT]raits",   "gpu_kernel_impl*",
                                             "*naryFunctor", "*OffsetCalculator",
                                             "ReduceOp",     "TensorList*",
                                             "OpaqueType",   "*[pP]olicy*"};

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_'; }

static size_t word_size(const char *text) {
    size_t size = 0;
    while (is_in_word(text[size])) size++;
    return size;
}

/* The C++ library is loaded only here, so that relspeed starts without it. The caller frees the text. */
static char *demangle(const char *symbol) {
    static char *(*demangler)(const char *, char *, size_t *, int *);
    void *library = demangler ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY);
    if (library) demangler = dlsym(library, "__cxa_demangle");
    int status;
    return demangler ? demangler(symbol, NULL, NULL, &status) : NULL;
}

/* `text` is at an opening bracket. Returns what follows its partner. */
static const char *skip_brackets(const char *text) {
    int depth = 0;
    do depth += (strchr("({[", *text) != NULL) - (strchr(")}]", *text) != NULL);
    while (*++text && depth > 0);
    return text;
}

/* Writes at most as much as it reads. A lambda stands for the function that holds it. */
static void simplify(char *out, const char *text) {
    size_t size = 0, depth = 0, starts[MAX_DEPTH] = {0}; /* where the present name begins, at each depth of <> */
    if (rs_after(text, "void ")) text += strlen("void ");
    while (*text) {
        const char *next;
        if (strchr("({[", *text)) {
            text = skip_brackets(text);
        } else if ((next = rs_after(text, "::operator()")) || (next = rs_after(text, " const"))) {
            text = next;
        } else if (rs_after(text, "::{") || (rs_after(text, " >"))) {
            text += *text == ':' ? 2 : 1;
        } else if (rs_after(text, "::") && !(size && out[size - 1] == '>')) {
            size = starts[depth];
            text += 2;
        } else {
            char c = out[size++] = *text++;
            if (c == '<' && depth + 1 < MAX_DEPTH) depth++;
            if (c == '>' && depth) depth--;
            if (c == '<' || c == ' ') starts[depth] = size;
        }
    }
    out[size] = '\0';
}

/* The demangler refuses symbols of over 1024 bytes, as CUTLASS has them. Their words can still be read, since each
 * follows its length. */
static const char *list_words(rs_pool *pool, const char *symbol) {
    const char *outer = symbol, *arguments = "";
    bool in_arguments = false;
    for (const char *c = symbol + strlen("_Z"); *c && strlen(arguments) < MAX_NAME_BYTES;) {
        if (*c == 'S' || *c == 'T' || (*c == 'L' && islower((unsigned char)c[1]))) { /* a back reference or a number */
            c += *c == 'L' ? strcspn(c, "E") : 1 + strspn(c + 1, "0123456789");
        } else if (isdigit((unsigned char)*c)) {
            char *word;
            size_t size = strtoul(c, &word, 10);
            size = strnlen(word, size);
            c = word + size;
            if (!in_arguments)
                outer = rs_pool_format(pool, "%.*s", (int)size, word);
            else if (!isdigit((unsigned char)*c)) /* else it is a namespace */
                arguments = rs_pool_format(pool, "%s%.*s, ", arguments, (int)size, word);
        } else {
            in_arguments |= *c == 'I' || *c == 'E';
            c++;
        }
    }
    return rs_pool_format(pool, "%.*s<%s#%08x>", MAX_NAME_BYTES, outer, arguments, (unsigned)rs_hash_text(symbol));
}

const char *rs_kernel_name(rs_pool *pool, const char *symbol) {
    const char *name = symbol;
    if (rs_after(symbol, "_Z")) {
        char *full = demangle(symbol), *simple = full ? rs_pool_array(pool, strlen(full) + 1, 1) : NULL;
        if (simple) simplify(simple, full);
        free(full);
        if (!simple || !*simple) return list_words(pool, symbol);
        name = simple;
    }
    if (strlen(name) <= MAX_NAME_BYTES) return name;
    return rs_pool_format(pool, "%.*s... #%08x", MAX_NAME_BYTES, name, (unsigned)rs_hash_text(name));
}

static bool is_telling(const char *word) {
    for (size_t i = 0; i < RS_COUNT(dull_arguments); i++)
        if (fnmatch(dull_arguments[i], word, 0) == 0) return false;
    return !isdigit((unsigned char)*word);
}

const char *rs_kernel_family(rs_pool *pool, const char *name) {
    int outer = (int)strcspn(name, "<");
    if (!name[outer]) return name;
    for (const char *c = name + outer; *c && *c != '#' && c < name + MAX_NAME_BYTES;
         c += word_size(c) ? word_size(c) : 1) {
        const char *word = rs_pool_format(pool, "%.*s", (int)word_size(c), c);
        if (*word && is_telling(word)) return rs_pool_format(pool, "%.*s<%s>", outer, name, word);
    }
    return rs_pool_format(pool, "%.*s<...>", outer, name);
}

static const char *cut(rs_pool *pool, const char *text, int max_bytes) {
    return strlen(text) > (size_t)max_bytes ? rs_pool_format(pool, "%.*s...", max_bytes - 3, text) : text;
}

static const char *plain_label(rs_pool *pool, const char *name) {
    return strlen(name) <= SHORT_BYTES ? name : cut(pool, rs_kernel_family(pool, name), MAX_LABEL_BYTES);
}

static const char *distinct_label(rs_pool *pool, const char *name, const char *other) {
    const char *label = plain_label(pool, name);
    if (!other || strcmp(label, plain_label(pool, other)) != 0) return label;
    size_t same = 0, outer = strcspn(name, "<");
    while (name[same] && name[same] == other[same]) same++;
    while (same > 0 && isalnum((unsigned char)name[same - 1])) same--;
    if (same < SHORT_BYTES) return cut(pool, name, MAX_LABEL_BYTES);
    return rs_pool_format(pool, "%.*s...%s", (int)(outer < 40 ? outer + 1 : 40), name, cut(pool, name + same, 37));
}

const char *rs_kernel_label(rs_pool *pool, const char *name, const char *other) {
    const char *label = distinct_label(pool, name, other);
    char *tight = rs_pool_array(pool, strlen(label) + 1, 1), *end = tight;
    for (const char *c = label; tight && *c; c++)
        if (*c != ' ' || c == label || c[-1] != ',') *end++ = *c;
    return tight ? tight : label;
}
