"""Soft sensors on the cases that have a `soft` track, through the real commands, with default settings.

`soft.py`, beside the cases, thins each target to a lab's samples, and scores the estimates against all its records.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.cases import backtest, folders_in, read_case, scorer, train
from plants import forget_servers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    cases, rows = parser.parse_args().cases, {}
    soft = scorer(cases, "soft")
    with tempfile.TemporaryDirectory() as temporary:
        forget_servers()
        work = Path(temporary)
        os.environ["PLANTCAST_HOME"] = str(work / "home")
        for folder in (each for each in folders_in(cases) if "soft" in read_case(each)):
            case, _, thinned = soft.load(folder)
            thinned.to_csv(source := work / f"{folder.name}.csv", float_format="%.6g")
            delay = str(case["soft"]["delay"] * pd.Timedelta(case["step"]))
            keys = {"source": str(source), "horizon": 0, "tags": {tag: {"delay": delay} for tag in case["targets"]}}
            seconds = train(folder, work, keys)[1]
            rows[folder.name] = soft.score(folder, backtest(work)) | {"seconds": seconds}
    table = pd.DataFrame(rows)
    table["mean"] = table.mean(axis=1).mask(table.index == "relative_mae", np.exp(np.log(table).mean(axis=1)))
    print(f"soft sensors; the mean error is geometric\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
