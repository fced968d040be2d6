#include "ddp/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

typedef struct {
    uint32_t type, size;
} header;

void rn_queue_drop(rs_text *queue, size_t size) {
    if (!size) return;
    queue->size -= size;
    memmove(queue->data, queue->data + size, queue->size + 1);
}

rn_link rn_link_open(int socket) {
    /* Fails on a Unix socket, which has no delay to turn off. */
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return (rn_link){.open = true, .socket = socket};
}

static void hang_up(rn_link *link) {
    if (link->open) close(link->socket);
    link->open = false;
}

void rn_link_destroy(rn_link *link) {
    hang_up(link);
    rs_text_free(&link->in);
    rs_text_free(&link->out);
}

/* A failure is left for the next read to find, which first gets the other end's last words. */
static void flush(rn_link *link) {
    if (!link->open || !link->out.size) return;
    ssize_t sent = send(link->socket, link->out.data, link->out.size, MSG_NOSIGNAL);
    if (sent > 0) rn_queue_drop(&link->out, (size_t)sent);
}

void rn_link_send(rn_link *link, rn_message_type type, const void *data, size_t size) {
    RS_ASSERT(size <= RN_MESSAGE_MAX_BYTES);
    if (!link->open) return;
    header head = {type, (uint32_t)size};
    rs_text_add_bytes(&link->out, (const char *)&head, sizeof head);
    if (size) rs_text_add_bytes(&link->out, data, size);
    flush(link);
}

void rn_link_pump(rn_link *link) {
    flush(link);
    char bytes[4096];
    while (link->open && link->in.size < sizeof(rn_message) + sizeof(header)) {
        ssize_t got = recv(link->socket, bytes, sizeof bytes, 0);
        if (got > 0)
            rs_text_add_bytes(&link->in, bytes, (size_t)got);
        else if (got < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (got <= 0 || link->in.failed || link->out.failed) hang_up(link);
    }
}

bool rn_link_take(rn_message *message, rn_link *link) {
    header head;
    if (link->in.size < sizeof head) return false;
    memcpy(&head, link->in.data, sizeof head);
    if (head.type < RN_HELLO || head.type > RN_GOODBYE || head.size > RN_MESSAGE_MAX_BYTES) {
        rn_link_destroy(link);
        return false;
    }
    if (link->in.size < sizeof head + head.size) return false;
    message->type = (rn_message_type)head.type;
    message->size = head.size;
    memcpy(message->data, link->in.data + sizeof head, head.size);
    message->data[head.size] = '\0';
    rn_queue_drop(&link->in, sizeof head + head.size);
    return true;
}

struct pollfd rn_link_events(const rn_link *link) {
    return (struct pollfd){.fd = link->open ? link->socket : -1, .events = link->out.size ? POLLIN | POLLOUT : POLLIN};
}

/* Closing with bytes unread would reset the connection, and could lose the ones on their way out. */
void rn_link_finish(rn_link *link, double deadline) {
    while (link->open && rs_now_s() < deadline) {
        if (!link->out.size) shutdown(link->socket, SHUT_WR);
        struct pollfd events = rn_link_events(link);
        poll(&events, 1, 10);
        rn_link_pump(link);
        rn_queue_drop(&link->in, link->in.size);
    }
    rn_link_destroy(link);
}
