"""What an area costs in a plant of 5 and in a plant of 50: `python tests/benchmarks/areas.py [COUNT...]`.

Each plant is trained by the real command in a new home. The areas are tiny, so the stores and the orchestration
are most of the cost. The environment's servers and cluster are used if set; their CPU is then not counted.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from itertools import pairwise
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))
from plants import tank, write_plant


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(count, folder):
    """Wall and CPU seconds of the whole command, and the seconds between one area's version and the next."""
    areas = {f"area{number}": tank(400, seed=number) for number in range(count)}
    plant_file = write_plant(folder, areas, name=f"areas-{uuid.uuid4().hex[:8]}", search={"trials": 2})
    command = [Path(sys.executable).with_name("plantcast"), "train", plant_file]
    environment = os.environ | {"PLANTCAST_HOME": str(folder / "home")}
    started, cpu = time.perf_counter(), children_cpu()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        registered = [time.perf_counter() for line in process.stdout if "is the challenger" in line]
    if process.returncode or len(registered) != count:
        sys.exit(f"Only {len(registered)} of {count} areas were registered.")
    return time.perf_counter() - started, children_cpu() - cpu, [b - a for a, b in pairwise(registered)]


def main(counts):
    print("| Areas | Wall s | Wall s an area | CPU s an area | Median s between versions | Of the last four |")
    print("|---|---|---|---|---|---|")
    for row, count in enumerate([1, *counts]):
        with tempfile.TemporaryDirectory() as folder:
            wall, cpu, gaps = measure(count, Path(folder))
        if row:  # the first run only compiles the kernels
            figures = (wall, wall / count, cpu / count, median(gaps), median(gaps[-4:]))
            print(f"| {count} | {' | '.join(f'{each:.2f}' for each in figures)} |", flush=True)


if __name__ == "__main__":
    main([max(int(count), 2) for count in sys.argv[1:]] or [5, 50])
