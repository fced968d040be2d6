"""What LeakSanitizer is told in a job of CPU ranks."""

from pathlib import Path

# Open MPI's leaks can be told from ours only by whole stacks.
LEAK_CHECK = f"suppressions={Path(__file__).with_name('open_mpi.supp')}:print_suppressions=0:fast_unwind_on_malloc=0"
