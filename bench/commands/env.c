/* rn50 env: the environment that a result would record. */
#include "base/json.h"
#include "bench/commands/commands.h"
#include "bench/session.h"

typedef struct {
    rn_session_options session;
    rn_format format;
} settings;

static const rs_option options[] = {RN_FORMAT_OPTION(offsetof(settings, format))};
static const rs_option_group group = RS_OPTION_GROUP("Output", options);

static rs_status run(int *exit_code, void *given, rs_args *args, rs_error *err) {
    (void)exit_code, (void)args;
    const settings *s = given;
    rn_session session = {0};
    rs_text text = {0};
    rs_status status;
    RS_CHECK(rn_session_open(&session, &s->session, err));
    if (s->format == RN_FORMAT_JSON) {
        rs_json_write(&text, session.environment);
    } else {
        const char *key;
        json_t *value;
        json_object_foreach(session.environment, key, value)
            rs_text_addf(&text, "%-16s %s\n", key, json_string_value(value));
    }
    status = rn_print(&text, err);
done:
    rn_session_close(&session);
    return status;
}

const rs_command rn_env_command = {
    .name = "env",
    .summary = "Print the hardware, libraries and variables that affect speed",
    .examples = "rn50 env --format json",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0}, {&rn_session_group, offsetof(settings, session)}},
    .run = run,
};
