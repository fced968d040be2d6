#include "reporter/render/page.h"

static const char common_style[] = {
#include "reporter/render/page.css.bytes"
};

void rs_page_open(rs_text *out, const char *title, const char *style) {
    rs_text_add(out, "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                     "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                     "<meta http-equiv=\"Content-Security-Policy\" "
                     "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>");
    rs_escape_markup(out, title);
    rs_text_addf(out, "</title>\n<style>\n%s%s</style>\n</head>\n<body>\n<main>\n", common_style, style);
}

void rs_page_close(rs_text *out) { rs_text_add(out, "</main>\n</body>\n</html>\n"); }
