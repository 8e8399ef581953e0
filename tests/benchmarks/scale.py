"""Time and peak memory of the simulated salt plant, from its file to a registered model.

`python tests/benchmarks/scale.py [TIMES...]`: the demo's 80,000 records as CSV, and ten times as many as Parquet.
Memory is the sum of the resident sets of the command and all that it starts, sampled five times a second.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from plants import cli_environment, forget_servers

ROWS = 80_000
WRITE = """
import sys, pyarrow.csv
from plantcast.simulation.salt import simulate_salt
records, path = simulate_salt(minutes=int(sys.argv[1])).reset_index(), sys.argv[2]
records.to_parquet(path) if path.endswith("parquet") else pyarrow.csv.write_csv(pyarrow.table(records), path)
"""


def resident_bytes(process):
    total = 0
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            total += each.memory_info().rss
    return total


def measure(folder, times):
    source = folder / f"evaporation.{'csv' if times == 1 else 'parquet'}"
    subprocess.run([sys.executable, "-c", WRITE, str(ROWS * times), source], check=True)
    text = files("plantcast_conf").joinpath("salt.yaml").read_text().replace("data/evaporation.csv", source.name)
    (folder / "salt.yaml").write_text(text)
    command = [Path(sys.executable).with_name("plantcast"), "train", "salt.yaml"]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, env=cli_environment(folder / "home"))
    while process.poll() is None:
        peak = max(peak, resident_bytes(process))
        time.sleep(0.2)
    if process.returncode:
        sys.exit("The training failed.")
    return f"{ROWS * times:,} records from {source.suffix}: {time.perf_counter() - started:.0f} s, {peak / 1e9:.2f} GB"


if __name__ == "__main__":
    forget_servers()
    for times in map(int, sys.argv[1:] or (1, 10)):
        with tempfile.TemporaryDirectory() as temporary:
            print(measure(Path(temporary), times), flush=True)
