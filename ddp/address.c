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

#include "base/progress.h"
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

static rs_status resolve(struct addrinfo **found, const char *host, int port, rs_error *err) {
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    int failure = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, found);
    return failure ? rs_fail(err, RS_IO, "%s", gai_strerror(failure)) : RS_OK;
}

/* Whether another node could call it by name: it is neither loopback nor local to one IPv6 link. */
static bool is_routable(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 != IN_LOOPBACKNET;
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return !IN6_IS_ADDR_LOOPBACK(v6) && !IN6_IS_ADDR_LINKLOCAL(v6);
}

/* A name may be listed twice in /etc/hosts. */
static bool is_repeated(const struct addrinfo *at, const struct addrinfo *list) {
    for (; list != at; list = list->ai_next)
        if (list->ai_addrlen == at->ai_addrlen && !memcmp(list->ai_addr, at->ai_addr, at->ai_addrlen)) return true;
    return false;
}

/* At each address of `host` that this node has. RS_IO if it has none, or none as routable as `for_other_nodes` asks. */
static rs_status listen_at(rn_listener *listener, const char *host, int port, bool for_other_nodes, rs_error *err) {
    struct addrinfo *found;
    RS_TRY(resolve(&found, host, port, err));
    bool reachable = false;
    int failure = 0;
    for (const struct addrinfo *at = found; at && listener->count < RN_MAX_LISTENING; at = at->ai_next) {
        if (is_repeated(at, found)) continue;
        failure = open_socket(&listener->sockets[listener->count], start_listening, at->ai_addr, at->ai_addrlen);
        if (failure == EADDRINUSE || failure == EACCES) break;
        if (failure) continue;
        listener->count++;
        reachable |= !for_other_nodes || is_routable(at->ai_addr);
    }
    freeaddrinfo(found);
    bool port_refused = failure == EADDRINUSE || failure == EACCES;
    if (reachable && !port_refused) return RS_OK;
    bool only_loopback = listener->count > 0;
    rn_listener_close(listener);
    if (port_refused) return rs_fail(err, RS_INVALID, "%s", strerror(failure));
    return rs_fail(err, RS_IO, only_loopback ? "it means loopback here" : "it is no address of this node");
}

/* The loopback address to use, or NULL for a job with other nodes. A node's own name does not count as loopback even
 * where /etc/hosts makes it so, as the other nodes resolve it differently. */
static const char *loopback(const rn_place *place) {
    struct in_addr v4;
    if (inet_pton(AF_INET, place->host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) return place->host;
    if (strcmp(place->host, "::1") == 0) return place->host;
    return place->one_node || strcmp(place->host, "localhost") == 0 ? "127.0.0.1" : NULL;
}

static rs_status listen_for_nodes(rn_listener *listener, const rn_place *place, rs_error *err) {
    rs_error cause;
    rs_status status = listen_at(listener, place->host, place->port, true, &cause);
    if (status != RS_IO) return status == RS_OK ? RS_OK : rs_fail(err, status, "%s", cause.message);
    status = listen_at(listener, "::", place->port, false, err);
    if (status == RS_IO) status = listen_at(listener, "0.0.0.0", place->port, false, err); /* a node without IPv6 */
    if (status == RS_OK)
        rs_note("rn50: rank 0 listens on every interface, as it cannot listen at %s alone (%s); give the ranks its IP "
                "address to narrow that",
                place->host, cause.message);
    return status;
}

rs_status rn_address_listen(rn_listener *listener, const rn_place *place, rs_error *err) {
    *listener = (rn_listener){0};
    rs_status status;
    if (!place->port) {
        status = open_local(listener->sockets, start_listening, place, err);
        listener->count = status == RS_OK;
    } else if (loopback(place)) {
        status = listen_at(listener, loopback(place), place->port, false, err);
    } else {
        status = listen_for_nodes(listener, place, err);
    }
    if (status == RS_OK) return RS_OK;
    rs_error cause = *err;
    return rs_fail(err, status, "rank 0 cannot listen at %s: %s; %s", rn_address_describe(place).text, cause.message,
                   place->port ? "choose another port with --rendezvous HOST:PORT"
                               : "give each job its own name in RN50_JOB");
}

void rn_listener_close(rn_listener *listener) {
    while (listener->count) close(listener->sockets[--listener->count]);
}

int rn_listener_accept(const rn_listener *listener) {
    int fd = -1;
    for (int i = 0; i < listener->count && fd < 0; i++)
        fd = accept4(listener->sockets[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 || !is_other_user(fd)) return fd;
    close(fd);
    return -1;
}

rs_status rn_address_connect(int *socket, const rn_place *place, rs_error *err) {
    if (!place->port) return open_local(socket, make_connection, place, err);
    struct addrinfo *found;
    RS_TRY(resolve(&found, loopback(place) ? loopback(place) : place->host, place->port, err));
    int failure = EADDRNOTAVAIL;
    for (const struct addrinfo *at = found; at && failure; at = at->ai_next)
        failure = open_socket(socket, make_connection, at->ai_addr, at->ai_addrlen);
    freeaddrinfo(found);
    return failure ? rs_fail(err, RS_IO, "%s", strerror(failure)) : RS_OK;
}
