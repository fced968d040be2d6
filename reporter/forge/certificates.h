/* Where this system keeps the certificates that it trusts. */
#pragma once

/* The file to give libcurl, or NULL if its own default will do. The libcurl in a wheel or a tarball knows only the
 * place that Debian uses. */
const char *rs_system_certificates(void);
