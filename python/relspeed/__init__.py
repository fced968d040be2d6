"""Benchmarks for relspeed, in a few lines:

import relspeed

relspeed.benchmark("train/b16", lambda: train_step(batch))
"""

from relspeed.suite import benchmark, report
from relspeed.timing import is_wanted, mark

__all__ = ["benchmark", "is_wanted", "mark", "report"]
