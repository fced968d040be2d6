/* A CUDA program for the stand-in. It loads the tracer as the driver does, and then does what its arguments say. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/tracer/fake_cupti.h"

enum { N_THREADS = 4, N_LAUNCHES = 500 };

static const fake_kernel plain = {"plain", 0}, spills = {"spills", 96}, namesake = {"spills", 8};
static const fake_kernel odd = {"two\nlines", 0};

static void *launch_many(void *unused) {
    for (int i = 0; i < N_LAUNCHES; i++) fake_launch(&plain);
    return unused;
}

static void launch_in_threads(void) {
    pthread_t threads[N_THREADS];
    for (int i = 0; i < N_THREADS; i++) pthread_create(&threads[i], NULL, launch_many, NULL);
    for (int i = 0; i < N_THREADS; i++) pthread_join(threads[i], NULL);
}

static void fork_child(void) {
    if (fork() == 0) exit(0);
    wait(NULL);
}

static void act(const char *word) {
    if (!strcmp(word, "plain")) fake_launch(&plain);
    if (!strcmp(word, "spills")) fake_launch(&spills);
    if (!strcmp(word, "namesake")) fake_launch(&namesake);
    if (!strcmp(word, "odd")) fake_launch(&odd);
    if (!strcmp(word, "failed")) fake_failed_launch(&plain);
    if (!strcmp(word, "graph")) fake_graph(&spills);
    if (!strcmp(word, "copy")) fake_timed_copy(4096);
    if (!strcmp(word, "rival")) fake_rival_profiler();
    if (!strcmp(word, "threads")) launch_in_threads();
    if (!strcmp(word, "fork")) fork_child();
    if (!strcmp(word, "close")) closefrom(3);
    if (!strcmp(word, "stall")) pause();
}

int main(int argc, char **argv) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tracer = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = tracer ? dlsym(tracer, "InitializeInjection") : NULL;
    if (path && (!initialize || !initialize())) return 1;
    for (int i = 1; i < argc; i++) act(argv[i]);
    return 0;
}
