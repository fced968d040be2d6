/* The shell of a self-contained HTML page, light or dark, that may run no script and fetch nothing.
 * Put users' text into it with rs_escape_markup.
 *
 * Its style gives the colours --text, --muted, --line, --panel, --page, --base, --head, --pass, --fail and --warn; the
 * classes .muted, .number (right-aligned figures), .scroll (around a wide table) and .pass, .fail, .inconclusive and
 * .invalid, which set `color`; and a look for headings, tables, details, code and text in SVG. */
#pragma once

#include "reporter/render/escape.h"

/* `style` is further, trusted CSS. */
void rs_page_open(rs_text *out, const char *title, const char *style);
void rs_page_close(rs_text *out);
