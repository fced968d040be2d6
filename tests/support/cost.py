"""The time and memory that a command takes, for the benchmarks beside the tests."""

import subprocess
import sys

# A child inherits the peak memory of the process that starts it, so a small one has to.
MEASURE = """
import os, subprocess, sys, time
start = time.monotonic()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(f"{time.monotonic() - start:.2f} s, {used.ru_utime + used.ru_stime:.2f} s of CPU, {used.ru_maxrss // 1024} MB")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(title, folder, *command, refused=False):
    print(title, end=": ", flush=True)
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], cwd=folder, check=False)
    assert done.returncode == (2 if refused else 0)
