"""What a measuring process of either side needs: its arguments, a clock, and a way to answer."""

import json
import logging
import sys
import time
import warnings
from collections.abc import Callable
from statistics import median

import numpy as np

WARM_UP_EPOCHS, WARM_UP_FORECASTS = 2, 5


def serve(job: Callable[..., dict]) -> None:
    """Call `job` with the JSON arguments of the command line, and print its answer as the last line."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print("\n" + json.dumps(job(**json.loads(sys.argv[1]))))


def median_seconds(work: Callable[[], object], repeats: int, warm_up: int) -> float:
    """CPU seconds, which on one core are wall seconds less whatever else the machine does."""
    ends = [time.process_time()]
    for _ in range(warm_up + repeats):
        work()
        ends.append(time.process_time())
    return median_interval(ends[warm_up:])


def median_interval(times: list[float]) -> float:
    return median(np.diff(times).tolist())
