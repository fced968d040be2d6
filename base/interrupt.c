#include "base/interrupt.h"

#include <signal.h>
#include <stddef.h>

#include "base/clock.h"

static volatile sig_atomic_t noted;

static void note(int number) {
    /* `timeout` and CI runners signal both the process and its group: that is one request, not two. */
    static double first_s;
    if (!noted) {
        first_s = rs_now_s();
        noted = number;
    } else if (rs_now_s() - first_s > 0.2) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void rs_interrupt_catch(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART}, old;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < RS_COUNT(numbers); i++) {
        sigaction(numbers[i], NULL, &old);
        if (numbers[i] != SIGHUP || old.sa_handler != SIG_IGN) sigaction(numbers[i], &action, NULL); /* nohup */
    }
}

int rs_interrupt_signal(void) { return noted; }

rs_status rs_interrupt_check(rs_error *err) { return noted ? rs_fail(err, RS_INTERRUPTED, "interrupted") : RS_OK; }
