#include "reporter/forge/comment.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "reporter/forge/dialect.h"
#include "reporter/forge/url.h"

/* A comment opens with "<!-- relspeed suite=NAME commit=SHA -->". That is a stored format: old ones must be found. */
#define MEMO_START "\n<!-- relspeed memo " /* on the last line, which never holds users' text */

typedef struct {
    rs_forge *forge;
    const rs_comment *comment;
    char *body;
    size_t suite_bytes, commit_bytes; /* the lengths of the marker up to the end of each */
    json_t *request;
    char *thread_url, *list_url;
    char *login; /* NULL: one of the CI's */
} writer;

static json_int_t id_of(const json_t *comment) { return json_integer_value(json_object_get(comment, "id")); }

static const char *author_of(const writer *w, const json_t *comment) {
    const rs_dialect *dialect = w->forge->dialect;
    return rs_json_get_string(json_object_get(comment, dialect->author_key), dialect->login_key);
}

static bool opens_like_ours(const writer *w, const json_t *comment, size_t bytes) {
    const char *body = rs_json_get_string(comment, "body");
    return body && strncmp(body, w->body, bytes) == 0;
}

/* Anyone can write the marker, and a token with write access could overwrite their comment. */
static bool is_ours(const json_t *comment, const void *context) {
    const writer *w = context;
    const char *author = author_of(w, comment);
    if (!author || !opens_like_ours(w, comment, w->suite_bytes)) return false;
    if (w->login) return strcasecmp(author, w->login) == 0;
    for (const char *const *login = w->forge->dialect->ci_logins; *login; login++)
        if (strcmp(author, *login) == 0) return true;
    return false;
}

static rs_status prepare(writer *w, rs_error *err) {
    const rs_dialect *dialect = w->forge->dialect;
    rs_text text = {0};
    rs_text_add(&text, "<!-- relspeed suite=");
    if (w->comment->suite) rs_url_add_encoded(&text, w->comment->suite);
    rs_text_add(&text, " ");
    w->suite_bytes = text.size;
    rs_text_addf(&text, "commit=%s -->", w->comment->sha);
    w->commit_bytes = text.size;
    rs_text_addf(&text, "\n\n%s", w->comment->markdown ? w->comment->markdown : "");
    if (w->comment->memo) {
        rs_text_add(&text, MEMO_START);
        char *memo = json_dumps(w->comment->memo, JSON_REAL_PRECISION(4));
        rs_text_add(&text, memo ? memo : "");
        free(memo);
        rs_text_add(&text, " -->");
    }
    RS_TRY(rs_text_take(&w->body, &text, err));
    /* GitLab trims what it stores, and an unchanged comment should compare equal. */
    RS_TRY(rs_json_put(&w->request, "body", rs_json_string(rs_trim(w->body)), err));
    RS_TRY(rs_string_format(&w->thread_url, err, "%s/%s/%ld/%s", w->forge->repo_url, dialect->threads, w->comment->pull,
                            dialect->comments));
    return rs_string_format(&w->list_url, err, "%s%s", w->thread_url, dialect->paging);
}

static rs_status ask_login(writer *w, rs_error *err) {
    if (w->comment->login) return rs_string_set(&w->login, w->comment->login, err);
    char *url = NULL;
    json_t *user = NULL;
    RS_TRY(rs_string_format(&url, err, "%s/user", w->forge->api_url));
    rs_status status = rs_http_send(&user, w->forge->http, &(rs_http_request){.method = "GET", .url = url}, err);
    long code = rs_http_last(w->forge->http).code;
    if (status == RS_OK || code == 401 || code == 403 || code == 404)
        status = rs_string_set(&w->login, rs_json_get_string(user, w->forge->dialect->login_key), err);
    json_decref(user);
    free(url);
    return status;
}

/* Edits a comment, or with no `request` deletes it. */
static rs_status change(const writer *w, const json_t *comment, json_t *request, rs_error *err) {
    const rs_dialect *dialect = w->forge->dialect;
    char thread[32] = "";
    if (dialect->nests_comments) snprintf(thread, sizeof thread, "%ld/", w->comment->pull);
    return rs_forge_call(NULL, w->forge, request ? dialect->edit_verb : "DELETE", json_incref(request), err,
                         "%s/%s%s/%" JSON_INTEGER_FORMAT, dialect->threads, thread, dialect->comments, id_of(comment));
}

static bool may_replace(const writer *w, const json_t *comment) {
    return w->comment->is_current || opens_like_ours(w, comment, w->commit_bytes);
}

static const json_t *oldest_of(const json_t *comments) {
    const json_t *oldest = json_array_get(comments, 0);
    for (size_t i = 1; i < json_array_size(comments); i++)
        if (id_of(json_array_get(comments, i)) < id_of(oldest)) oldest = json_array_get(comments, i);
    return oldest;
}

/* Brings the oldest of our comments up to date and deletes the others. */
static rs_status settle(rs_comment_fate *fate, const writer *w, const json_t *ours, rs_error *err) {
    const json_t *oldest = oldest_of(ours);
    if (!may_replace(w, oldest)) {
        *fate = RS_COMMENT_SUPERSEDED;
    } else if (!json_equal(json_object_get(oldest, "body"), json_object_get(w->request, "body"))) {
        RS_TRY(change(w, oldest, w->request, err));
        *fate = RS_COMMENT_EDITED;
    }
    for (size_t i = 0; i < json_array_size(ours); i++) {
        const json_t *other = json_array_get(ours, i);
        /* Another run may delete it first; and what stays is deleted by the next. */
        if (other != oldest && may_replace(w, other)) change(w, other, NULL, &(rs_error){0});
    }
    return RS_OK;
}

static rs_status update(bool *found, rs_comment_fate *fate, const writer *w, rs_error *err) {
    json_t *ours;
    RS_TRY(rs_http_list(&ours, w->forge->http, w->list_url, is_ours, w, err));
    *found = json_array_size(ours) > 0;
    rs_status status = *found ? settle(fate, w, ours, err) : RS_OK;
    json_decref(ours);
    if (status == RS_OK || rs_http_last(w->forge->http).code != 404) return status;
    *found = false; /* deleted since it was listed */
    return RS_OK;
}

static rs_status create(writer *w, rs_error *err) {
    json_t *created;
    rs_http_request request = {.method = "POST", .url = w->thread_url, .body = w->request, .once = true};
    RS_TRY(rs_http_send(&created, w->forge->http, &request, err));
    /* An app's token learns only here who it is. */
    rs_status status = author_of(w, created) ? rs_string_set(&w->login, author_of(w, created), err) : RS_OK;
    json_decref(created);
    return status;
}

static rs_status update_or_create(rs_comment_fate *fate, writer *w, rs_error *err) {
    rs_http *http = w->forge->http;
    bool found;
    *fate = RS_COMMENT_UNCHANGED;
    RS_TRY(update(&found, fate, w, err));
    for (int failed = 1; !found; failed++) {
        *fate = RS_COMMENT_CREATED;
        rs_status status = create(w, err);
        if (status == RS_OK) {
            /* Another run may have made one meanwhile. Ours is there, so a failure to look is none. */
            update(&found, fate, w, &(rs_error){0});
            break;
        }
        if (!rs_http_last(http).in_doubt) return status;
        bool may_retry = rs_http_back_off(http, failed);
        RS_TRY(update(&found, fate, w, err));
        if (!found && !may_retry) return status;
    }
    return RS_OK;
}

static void release(writer *w) {
    json_decref(w->request);
    free(w->body);
    free(w->thread_url);
    free(w->list_url);
    free(w->login);
}

rs_status rs_comment_read_memo(json_t **memo, rs_forge *forge, const rs_comment *comment, rs_error *err) {
    rs_status status;
    writer w = {.forge = forge, .comment = comment};
    json_t *ours = NULL;
    *memo = NULL;
    RS_CHECK(prepare(&w, err));
    RS_CHECK(ask_login(&w, err));
    RS_CHECK(rs_http_list(&ours, forge->http, w.list_url, is_ours, &w, err));
    const char *body = rs_json_get_string(oldest_of(ours), "body");
    size_t length = body ? strlen(body) : 0;
    while (length && strchr(" \r\n", body[length - 1])) length--; /* as an edit in a browser may leave it */
    const char *last_line = length ? memrchr(body, '\n', length) : NULL;
    const char *text = last_line ? rs_after(last_line, MEMO_START) : NULL;
    if (text) *memo = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
done:
    json_decref(ours);
    release(&w);
    return status;
}

rs_status rs_comment_write(rs_comment_fate *fate, rs_forge *forge, const rs_comment *comment, rs_error *err) {
    rs_status status;
    writer w = {.forge = forge, .comment = comment};
    RS_CHECK(prepare(&w, err));
    RS_CHECK(ask_login(&w, err));
    status = update_or_create(fate, &w, err);
    long code = rs_http_last(forge->http).code;
    if (status != RS_OK && (code == 400 || code == 413 || code == 422)) status = RS_INVALID;
done:
    release(&w);
    return status;
}
