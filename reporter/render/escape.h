/* Keeps users' text as text: in a terminal, a CI log, markdown, XML and HTML. */
#pragma once

#include "base/text.h"

/* Adds valid UTF-8 on one line: control characters, and those that turn the direction of writing, become spaces. Text
 * beyond `max_bytes` is cut at a whole character and ends in "...". */
void rs_escape_line(rs_text *out, const char *text, size_t max_bytes);

/* Adds lines of text so that a CI runner finds no command in them: neither "::" at a line's start nor "##[". */
void rs_escape_log(rs_text *out, const char *lines);

/* The same for JSON, which still reads back to the same values. */
void rs_escape_json(rs_text *out, const char *json);

/* One line, for the content or a quoted attribute of XML or HTML. */
void rs_escape_markup(rs_text *out, const char *text);

/* A markdown code span, in which nothing is a mention, a link or markup, and which breaks no table. */
void rs_escape_code_span(rs_text *out, const char *text);

/* A sentence for markdown: plain words and numbers stay as they are, and any other word goes into a code span. */
void rs_escape_prose(rs_text *out, const char *sentence);

/* A name for markdown: as it is if all its words are plain, else one code span. */
void rs_escape_name(rs_text *out, const char *name);

/* A fenced markdown block that `lines` can neither close nor fill with a GitLab quick action. */
void rs_escape_fenced(rs_text *out, const char *lines);

/* The columns that a terminal gives the first `size` bytes of valid UTF-8. */
size_t rs_text_width(const char *text, size_t size);
