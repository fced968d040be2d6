/* cmocka with the headers that it needs first, and assertions for functions that return an rs_status. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

/* CTest shows a test program that exits with this code as skipped. */
#define EXIT_SKIPPED 77

/* Fails the test with a message unless `condition` holds. The abort tells the analyser that failing never returns. */
#define assert_that(condition, ...)                                                                                    \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fail_msg(__VA_ARGS__);                                                                                     \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

/* Both expect an `rs_error err` in scope, which `call` is given. */
#define assert_ok(call) assert_that((call) == RS_OK, "%s", err.message)
#define assert_refused(call, words)                                                                                    \
    do {                                                                                                               \
        assert_that((call) != RS_OK, "expected an error with \"%s\"", words);                                          \
        assert_that(strstr(err.message, words), "\"%s\" lacks \"%s\"", err.message, words);                            \
    } while (0)
