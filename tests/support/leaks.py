"""What LeakSanitizer is told in a job of CPU ranks."""

from pathlib import Path

# Open MPI's leaks can be told from ours only by whole stacks. The sanitizer guesses where the thread-local storage of
# a library loaded at run time lies, and now and then crashes on a wrong guess; it finds that memory without guessing.
LEAK_CHECK = (
    f"suppressions={Path(__file__).with_name('open_mpi.supp')}:print_suppressions=0:fast_unwind_on_malloc=0"
    ":intercept_tls_get_addr=0"
)
