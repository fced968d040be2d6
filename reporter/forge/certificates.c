#include "reporter/forge/certificates.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"

const char *rs_system_certificates(void) {
    static const char *const elsewhere[] = {
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat, Rocky, Amazon Linux */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        "/etc/ssl/cert.pem",
    };
    const char *chosen = getenv("SSL_CERT_FILE");
    if (chosen && access(chosen, R_OK) == 0) return chosen;
    if (access("/etc/ssl/certs/ca-certificates.crt", R_OK) == 0) return NULL;
    for (size_t i = 0; i < RS_COUNT(elsewhere); i++)
        if (access(elsewhere[i], R_OK) == 0) return elsewhere[i];
    return NULL;
}
