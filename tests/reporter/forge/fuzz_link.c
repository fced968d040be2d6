/* The Link header by which a forge names its next page. No request is made. */
#include <strings.h>

#include "reporter/forge/url.h"
#include "tests/support/fuzz.h"

static void check_following(const char *link, size_t length) {
    rs_error err;
    char *reference = input_as_text((const uint8_t *)link, length), *url = NULL;
    if (rs_url_follow(&url, "https://forge.example/api/comments?page=1", reference, &err) == RS_OK)
        require(strncasecmp(url, "https://", strlen("https://")) == 0 && strcasestr(url, "forge.example"));
    free(url);
    free(reference);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *header = input_as_text(data, size);
    size_t length;
    const char *link = rs_url_next_link(&length, header);
    if (link) {
        require(link[-1] == '<' && link[length] == '>');
        check_following(link, length);
    }
    free(header);
    return 0;
}
