#include "base/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/path.h"
#include "base/suggest.h"

typedef struct {
    const rs_option *option;
    void *field;
    rs_option_source source;
    const char *typed;
} slot;

struct rs_args {
    const rs_program *program;
    const rs_command *command;
    char **argv;
    void *settings;
    slot *slots;
    size_t n_slots;
    json_t *kept; /* the configs and strings that fields point into */
};

/* The command's options, numbered through all its groups; NULL past the last. */
static const rs_option *option_at(size_t *offset, const rs_command *command, size_t index) {
    for (size_t g = 0; g < RS_COMMAND_MAX_GROUPS && command->groups[g].group; g++) {
        const rs_option_group *group = command->groups[g].group;
        if (index < group->n_options) {
            *offset = command->groups[g].offset + group->options[index].offset;
            return &group->options[index];
        }
        index -= group->n_options;
    }
    return NULL;
}

static rs_status reset(slot *s, rs_error *err) {
    static const size_t sizes[] = {[RS_OPTION_TEXT] = sizeof(char *),
                                   [RS_OPTION_FLAG] = sizeof(bool),
                                   [RS_OPTION_INT] = sizeof(int),
                                   [RS_OPTION_SEED] = sizeof(uint64_t),
                                   [RS_OPTION_NUMBER] = sizeof(double),
                                   [RS_OPTION_SECONDS] = sizeof(double),
                                   [RS_OPTION_CHOICE] = sizeof(int),
                                   [RS_OPTION_INTS] = sizeof(rs_int_list),
                                   [RS_OPTION_CHOICES] = sizeof(rs_int_list),
                                   [RS_OPTION_TEXTS] = sizeof(rs_text_list),
                                   [RS_OPTION_JSON] = sizeof(json_t *),
                                   [RS_OPTION_CONFIG] = sizeof(char *)};
    if (s->option->type == RS_OPTION_TEXTS) free(((rs_text_list *)s->field)->items);
    memset(s->field, 0, sizes[s->option->type]);
    s->source = RS_FROM_DEFAULT;
    return s->option->fallback ? rs_option_parse(s->field, s->option, s->option->fallback, err) : RS_OK;
}

static rs_status assign(slot *s, const char *text, rs_error *err) {
    if (s->option->type != RS_OPTION_TEXTS) return rs_option_parse(s->field, s->option, text, err);
    rs_text_list *list = s->field;
    const char **items = realloc(list->items, (list->count + 1) * sizeof *items);
    if (!items) return rs_fail_memory(err);
    items[list->count++] = text;
    list->items = items;
    return RS_OK;
}

static bool is_flag(const rs_option *option) { return !option->positional && option->type != RS_OPTION_JSON; }
static bool is_key(const rs_option *option) { return !option->positional && option->type != RS_OPTION_CONFIG; }

static bool is_called(const rs_option *option, const char *word) {
    const char *name = option->name;
    for (; *name && (*name == *word || (*name == '-' && *word == '_')); name++) word++;
    return !*name && !*word;
}

static slot *find_slot(const rs_args *args, const char *word) {
    for (slot *s = args->slots; s < args->slots + args->n_slots; s++)
        if (is_called(s->option, word)) return s;
    return NULL;
}

rs_option_source rs_args_source(const rs_args *args, const char *name) {
    const slot *s = find_slot(args, name);
    return s ? s->source : RS_FROM_DEFAULT;
}

const char *rs_args_typed(const rs_args *args, const char *name) {
    const slot *s = find_slot(args, name);
    return s ? s->typed : NULL;
}

/* --- The config --- */

static rs_status pass_over_key(const rs_program *program, const char *key, rs_error *err) {
    if (!strcmp(key, "description") || !strcmp(key, "$schema")) return RS_OK;
    rs_suggestion near = {.typed = key};
    const rs_option *option;
    for (size_t c = 0; c < program->n_commands; c++) {
        for (size_t i = 0, offset; (option = option_at(&offset, program->commands[c], i)); i++) {
            if (!is_key(option)) continue;
            if (is_called(option, key)) return RS_OK;
            rs_suggest(&near, option->name);
        }
    }
    if (!near.best) return rs_fail(err, RS_INVALID, "is no known key; the keys are the long flags of --help");
    char known[64];
    snprintf(known, sizeof known, "%s", near.best);
    for (char *dash = known; (dash = strchr(dash, '-'));) *dash = '_';
    return rs_fail(err, RS_INVALID, "is no known key; did you mean \"%s\"?", known);
}

/* Writes a number, a boolean, a string or an array of them as it would be typed. */
static bool add_as_typed(rs_text *text, const json_t *value) {
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        if (json_is_array(item) || json_is_object(item)) return false;
        if (i) rs_text_add_char(text, ',');
        if (json_is_string(item))
            rs_text_add(text, json_string_value(item));
        else
            rs_json_write_line(text, item);
    }
    return true;
}

static rs_status assign_as_typed(rs_args *args, slot *s, const json_t *value, rs_error *err) {
    bool takes_list = s->option->type == RS_OPTION_INTS || s->option->type == RS_OPTION_CHOICES;
    if (json_is_array(value) && !takes_list) return rs_fail(err, RS_INVALID, "is a list; use a single value");
    rs_text text = {0};
    bool plain = add_as_typed(&text, value);
    json_t *kept = text.failed ? NULL : json_string(rs_text_view(&text));
    rs_text_free(&text);
    RS_TRY(rs_json_push(&args->kept, kept, err));
    if (!plain) return rs_fail(err, RS_INVALID, "takes plain values, not objects or nested lists");
    return assign(s, json_string_value(kept), err);
}

static rs_status apply_key(rs_args *args, const char *key, json_t *value, rs_error *err) {
    slot *s = find_slot(args, key);
    if (!s || !is_key(s->option)) return pass_over_key(args->program, key, err);
    if (s->source == RS_FROM_FLAG || json_is_null(value)) return RS_OK;
    s->source = RS_FROM_CONFIG;
    if (s->option->type == RS_OPTION_JSON) {
        *(json_t **)s->field = value;
        return RS_OK;
    }
    if (s->option->type != RS_OPTION_TEXTS || !json_is_array(value)) return assign_as_typed(args, s, value, err);
    for (size_t i = 0; i < json_array_size(value); i++) RS_TRY(assign_as_typed(args, s, json_array_get(value, i), err));
    return RS_OK;
}

rs_status rs_args_apply_config(rs_args *args, json_t *config, const char *place, rs_error *err) {
    for (slot *s = args->slots; s < args->slots + args->n_slots; s++)
        if (s->source == RS_FROM_CONFIG) RS_TRY(reset(s, err));
    if (!config) return RS_OK;
    if (!json_is_object(config)) return rs_fail(err, RS_INVALID, "%s: a config is one JSON object: {...}", place);
    RS_TRY(rs_json_push(&args->kept, json_incref(config), err));
    const char *key;
    json_t *value;
    json_object_foreach(config, key, value) {
        rs_status status = apply_key(args, key, value, err);
        if (status != RS_OK) return rs_fail(err, status, "%s: \"%s\" %s", place, key, err->message);
    }
    return RS_OK;
}

/* "configs/NAME" means the same outside the checkout, unless the user has a file of that name. */
static bool is_installed_config(rs_path *installed, const char *path) {
    if (!rs_after(path, "configs/") || access(path, F_OK) == 0) return false;
    rs_error ignored;
    return rs_path_from_program(installed, "../" RS_DATA_DIR, path, &ignored) == RS_OK &&
           access(installed->text, F_OK) == 0;
}

static rs_status load_config(rs_args *args, const char *path, bool by_default, rs_error *err) {
    if (!path || (by_default && access(path, F_OK) != 0)) return RS_OK;
    rs_path installed;
    if (is_installed_config(&installed, path)) path = installed.text;
    json_t *config;
    RS_TRY(rs_json_load(&config, path, err));
    rs_status status = rs_args_apply_config(args, config, path, err);
    json_decref(config);
    return status;
}

/* --- The command line --- */

static rs_status refuse_flag(const rs_args *args, const char *typed, const char *name, rs_error *err) {
    rs_suggestion near = {.typed = name};
    for (const slot *s = args->slots; s < args->slots + args->n_slots; s++)
        if (is_flag(s->option)) rs_suggest(&near, s->option->name);
    if (near.best) return rs_fail(err, RS_INVALID, "unknown flag %s; did you mean --%s?", typed, near.best);
    return rs_fail(err, RS_INVALID, "unknown flag %s; see `%s %s --help`", typed, args->program->name,
                   args->command->name);
}

/* Takes the flag at `**cursor`, and moves on to its value if that is a word of its own. */
static rs_status take_flag(rs_args *args, char ***cursor, rs_error *err) {
    const char *word = **cursor, *value = strchr(word, '=');
    char typed[128];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    const char *name = typed + strspn(typed, "-");
    slot *s = name == typed + 2 ? find_slot(args, name) : NULL;
    if (!s || !is_flag(s->option)) return refuse_flag(args, typed, name, err);
    const char *next = (*cursor)[1];
    if (value)
        value++;
    else if (s->option->type == RS_OPTION_FLAG)
        value = "true";
    else if (next && strncmp(next, "--", 2) != 0)
        value = *++*cursor;
    else
        return rs_fail(err, RS_INVALID, "%s needs a value", typed);
    s->source = RS_FROM_FLAG;
    s->typed = value;
    rs_status status = assign(s, value, err);
    return status == RS_OK ? RS_OK : rs_fail(err, status, "%s %s", typed, err->message);
}

static rs_status take_positional(rs_args *args, const char *word, rs_error *err) {
    for (slot *s = args->slots; s < args->slots + args->n_slots; s++) {
        if (!s->option->positional || (s->source == RS_FROM_FLAG && s->option->type != RS_OPTION_TEXTS)) continue;
        s->source = RS_FROM_FLAG;
        rs_status status = assign(s, word, err);
        return status == RS_OK ? RS_OK : rs_fail(err, status, "the %s %s", s->option->name, err->message);
    }
    return rs_fail(err, RS_INVALID, "unexpected argument \"%s\"; put a value that has spaces in quotes", word);
}

static rs_status take_words(rs_args *args, rs_error *err) {
    bool flags_ended = false;
    for (char **word = args->argv + 2; *word; word++) {
        bool dashed = !flags_ended && (*word)[0] == '-' && (*word)[1];
        if (dashed && !strcmp(*word, "--"))
            flags_ended = true;
        else
            RS_TRY(dashed ? take_flag(args, &word, err) : take_positional(args, *word, err));
    }
    return RS_OK;
}

static rs_status parse(rs_args *args, rs_error *err) {
    const rs_command *command = args->command;
    size_t count = 0, offset = 0;
    while (option_at(&offset, command, count)) count++;
    args->settings = calloc(1, command->settings_size + 1);
    args->slots = calloc(count + 1, sizeof *args->slots);
    if (!args->settings || !args->slots) return rs_fail_memory(err);
    for (const rs_option *option; (option = option_at(&offset, command, args->n_slots));) {
        slot *s = &args->slots[args->n_slots++];
        *s = (slot){.option = option, .field = (char *)args->settings + offset};
        RS_TRY(reset(s, err));
    }
    RS_TRY(take_words(args, err));
    const slot *end = args->slots + args->n_slots;
    for (const slot *s = args->slots; s < end; s++)
        if (s->option->type == RS_OPTION_CONFIG && !command->loads_config_itself)
            RS_TRY(load_config(args, *(const char **)s->field, s->source == RS_FROM_DEFAULT, err));
    for (const slot *s = args->slots; s < end; s++)
        if (s->option->required && s->source == RS_FROM_DEFAULT)
            return rs_fail(err, RS_INVALID, "%s%s is missing; see `%s %s --help`",
                           s->option->positional ? "the " : "--", s->option->name, args->program->name, command->name);
    return RS_OK;
}

static void release(rs_args *args) {
    for (size_t i = 0; i < args->n_slots; i++)
        if (args->slots[i].option->type == RS_OPTION_TEXTS) free(((rs_text_list *)args->slots[i].field)->items);
    json_decref(args->kept);
    free(args->slots);
    free(args->settings);
}

static rs_status find_command(const rs_command **out, const rs_program *program, const char *name, rs_error *err) {
    rs_suggestion near = {.typed = name};
    for (size_t i = 0; i < program->n_commands; i++) {
        *out = program->commands[i];
        if (!strcmp((*out)->name, name)) return RS_OK;
        rs_suggest(&near, (*out)->name);
    }
    if (near.best) return rs_fail(err, RS_INVALID, "unknown command \"%s\"; did you mean %s?", name, near.best);
    return rs_fail(err, RS_INVALID, "unknown command \"%s\"; see `%s --help`", name, program->name);
}

static bool asks_for_help(char **words) {
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (!strcmp(*words, "--help") || !strcmp(*words, "-h")) return true;
    return false;
}

static rs_status dispatch(int *exit_code, const rs_program *program, int argc, char **argv, rs_error *err) {
    if (argc < 2) {
        rs_print_program_help(stderr, program);
        return rs_fail(err, RS_INVALID, "name a command");
    }
    if (!strcmp(argv[1], "--version")) {
        printf("%s %s\n", program->name, program->version);
        return RS_OK;
    }
    if (!strcmp(argv[1], "--man")) {
        rs_print_manual(stdout, program);
        return RS_OK;
    }
    bool help_command = !strcmp(argv[1], "help"), help = help_command || asks_for_help(argv + 1);
    const char *name = argv[1 + help_command];
    if (help && (!name || name[0] == '-')) {
        rs_print_program_help(stdout, program);
        return RS_OK;
    }
    rs_args args = {.program = program, .argv = argv};
    RS_TRY(find_command(&args.command, program, name, err));
    if (help) {
        rs_print_command_help(stdout, program, args.command);
        return RS_OK;
    }
    rs_status status = parse(&args, err);
    if (status == RS_OK) status = args.command->run(exit_code, args.settings, &args, err);
    release(&args);
    return status;
}

rs_status rs_program_run(int *exit_code, const rs_program *program, int argc, char **argv, rs_error *err) {
    *exit_code = 0;
    RS_TRY(dispatch(exit_code, program, argc, argv, err));
    if (fflush(stdout) != 0) return rs_fail(err, RS_IO, "cannot write to standard output: %s", strerror(errno));
    /* errno no longer tells why an earlier write failed. */
    return ferror(stdout) ? rs_fail(err, RS_IO, "cannot write to standard output") : RS_OK;
}
