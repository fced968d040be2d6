#include "ddp/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/random.h"

enum { STREAM = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, CONNECT_MS = 1000 };

/* Both return 0 or an errno. */
typedef int socket_action(int fd, const struct sockaddr *address, socklen_t length);

static int start_listening(int fd, const struct sockaddr *address, socklen_t length) {
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->sa_family == AF_INET6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return bind(fd, address, length) || listen(fd, SOMAXCONN) ? errno : 0;
}

/* A name in the abstract namespace has no file permissions to keep other users out. */
static bool is_other_user(int fd) {
    int family = 0;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    struct ucred peer;
    return family == AF_UNIX &&
           (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) || peer.uid != geteuid());
}

static int make_connection(int fd, const struct sockaddr *address, socklen_t length) {
    if (connect(fd, address, length) && errno != EINPROGRESS) return errno;
    if (poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, CONNECT_MS) != 1) return ETIMEDOUT;
    int failure = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    return failure ? failure : is_other_user(fd) ? EACCES : 0;
}

static int open_socket(int *out, socket_action *act, const struct sockaddr *address, socklen_t length) {
    int fd = socket(address->sa_family, STREAM, 0);
    if (fd < 0) return errno;
    int failure = act(fd, address, length);
    if (failure)
        close(fd);
    else
        *out = fd;
    return failure;
}

rn_address_text rn_address_describe(const rn_place *place) {
    rn_address_text address;
    if (place->port)
        snprintf(address.text, sizeof address.text, "%s:%d", place->host, place->port);
    else
        snprintf(address.text, sizeof address.text, "@rn50-%u-%016" PRIx64, geteuid(), rs_hash_text(place->job));
    return address;
}

static rs_status open_local(int *out, socket_action *act, const rn_place *place, rs_error *err) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path, sizeof address.sun_path, "%.100s", rn_address_describe(place).text);
    address.sun_path[0] = '\0';
    int failure = open_socket(out, act, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length);
    return failure ? rs_fail(err, RS_IO, "%s", strerror(failure)) : RS_OK;
}

static rs_status open_tcp(int *out, socket_action *act, const char *host, int port, rs_error *err) {
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found;
    int failure = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) return rs_fail(err, RS_IO, "%s", gai_strerror(failure));
    failure = EADDRNOTAVAIL;
    for (const struct addrinfo *at = found; at && failure && failure != EADDRINUSE; at = at->ai_next)
        failure = open_socket(out, act, at->ai_addr, at->ai_addrlen);
    freeaddrinfo(found);
    return failure ? rs_fail(err, failure == EADDRINUSE ? RS_INVALID : RS_IO, "%s", strerror(failure)) : RS_OK;
}

/* The loopback address to use, or NULL for a job with other nodes. A node's own name does not count as loopback even
 * where /etc/hosts makes it so, as the other nodes resolve it differently. */
static const char *loopback(const rn_place *place) {
    struct in_addr v4;
    if (inet_pton(AF_INET, place->host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) return place->host;
    if (strcmp(place->host, "::1") == 0) return place->host;
    return place->one_node || strcmp(place->host, "localhost") == 0 ? "127.0.0.1" : NULL;
}

rs_status rn_address_listen(int *listener, const rn_place *place, rs_error *err) {
    const char *host = loopback(place);
    rs_status status = place->port ? open_tcp(listener, start_listening, host ? host : "::", place->port, err)
                                   : open_local(listener, start_listening, place, err);
    if (status == RS_IO && place->port && !host)
        status = open_tcp(listener, start_listening, "0.0.0.0", place->port, err); /* a node without IPv6 */
    if (status == RS_OK) return RS_OK;
    rs_error cause = *err;
    return rs_fail(err, status, "rank 0 cannot listen at %s: %s; %s", rn_address_describe(place).text, cause.message,
                   place->port ? "choose another port with --rendezvous HOST:PORT"
                               : "give each job its own name in RN50_JOB");
}

int rn_address_accept(int listener) {
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 || !is_other_user(fd)) return fd;
    close(fd);
    return -1;
}

rs_status rn_address_connect(int *socket, const rn_place *place, rs_error *err) {
    if (!place->port) return open_local(socket, make_connection, place, err);
    const char *host = loopback(place);
    return open_tcp(socket, make_connection, host ? host : place->host, place->port, err);
}
