#include "reporter/render/page.h"

static const char common_style[] =
    ":root{color-scheme:light dark;--page:#fff;--panel:#f5f7f9;--text:#1c2128;--muted:#5b6572;--line:#d8dee5;"
    "--base:#7c8896;--head:#1f66d6;--pass:#17753a;--fail:#c9262d;--warn:#946200}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#101318;--panel:#1a1f27;--text:#e4e9ef;--muted:#98a3b1;"
    "--line:#323a46;--base:#8d99a8;--head:#62a3ff;--pass:#4cc56f;--fail:#ff7570;--warn:#e0ae3c}}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0;background:var(--page);color:var(--text);font:15px/1.5 system-ui,sans-serif}\n"
    "main{max-width:1200px;margin:0 auto;padding:28px 16px 48px}\n"
    "h1{font-size:1.5rem;line-height:1.3;margin:0 0 8px}h2{font-size:1.1rem;margin:32px 0 8px}\n"
    "h3{font-size:.9rem;margin:16px 0 4px}h1,h2,p,li,summary{overflow-wrap:anywhere}\n"
    "a{color:var(--head)}code,pre{font:.9em ui-monospace,monospace}\n"
    "pre{background:var(--panel);padding:12px;border-radius:6px;overflow-x:auto}\n"
    "table{border-collapse:collapse;width:100%}\n"
    "th,td{padding:6px 10px;border-bottom:1px solid var(--line);text-align:left}\n"
    "th{color:var(--muted);font-size:.85rem;font-weight:600}\n"
    "details{border:1px solid var(--line);border-radius:6px;margin:8px 0;padding:8px 14px}summary{cursor:pointer}\n"
    "svg text{fill:var(--muted);font-size:11px}\n"
    ".number{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    ".scroll{overflow-x:auto}.muted{color:var(--muted)}\n"
    ".pass{color:var(--pass)}.fail,.invalid{color:var(--fail)}.inconclusive{color:var(--warn)}\n";

void rs_page_open(rs_text *out, const char *title, const char *style) {
    rs_text_add(out, "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                     "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                     "<meta http-equiv=\"Content-Security-Policy\" "
                     "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>");
    rs_escape_markup(out, title);
    rs_text_addf(out, "</title>\n<style>\n%s%s</style>\n</head>\n<body>\n<main>\n", common_style, style);
}

void rs_page_close(rs_text *out) { rs_text_add(out, "</main>\n</body>\n</html>\n"); }
