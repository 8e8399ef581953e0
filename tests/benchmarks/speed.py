"""How many times faster Plantcast is than its peers. Run it on an idle Linux machine, by `make bench`.

The last line is a JSON object of the ratios, with null for a row that was skipped or failed.
"""

import argparse
import json
import re
import sys
import tempfile
import traceback
from pathlib import Path

from processes import CORES, PEERS_PYTHON
from rows import Effort, Result, Rows, SkippedError

# In the order in which they run: the short rows first.
GOALS = {
    "epoch_vs_keras": 5,
    "epoch_vs_torch": 2,
    "forecast_vs_peers": 3,
    "search_vs_paper": 10,
    "search_vs_neuralforecast": 5,
}
SMOKE = {
    "epochs": 1,
    "forecasts": 3,
    "trials": 2,
    "paper_recipe": {"epochs": 2},
    "autolstm": {"max_steps": 4, "val_check_steps": 2, "windows_batch_size": 8},
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, required=True, help="the folder of real cases")
    parser.add_argument("--only", choices=GOALS, action="append", help="run this row; may be repeated")
    parser.add_argument("--search-minutes", type=float, default=9, help="when a peer's search is stopped (default 9)")
    parser.add_argument("--smoke", action="store_true", help="only try the code; the figures mean nothing")
    return parser.parse_args()


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else 'Unknown processor'}, {len(CORES)} cores"


def verdict(result: Result, goal: float) -> str:
    return ("reached" if result.ratio >= goal else "MISSED") + ", BUT see above" * bool(result.doubts)


def print_row(key: str, result: Result) -> None:
    print(f"{key}: {result.ratio:.2f}x; ours {result.our_seconds:.3g} s, {result.peer} {result.peer_seconds:.3g} s")
    print("".join(f"  {line}\n" for line in (*result.notes, *result.doubts)), flush=True)


def print_table(results: dict[str, Result | None]) -> None:
    print(f"{'Row':<26}{'Ours, s':>10}{'Peer, s':>10}{'Ratio':>8}{'Goal':>6}")
    for key, result in results.items():
        if result is None:
            print(f"{key:<26}{'not measured':>20}")
        else:
            figures = f"{result.our_seconds:>10.4g}{result.peer_seconds:>10.4g}{result.ratio:>8.2f}{GOALS[key]:>6}"
            print(f"{key:<26}{figures}  {verdict(result, GOALS[key])}")


def main() -> int:
    options = parse_options()
    if not PEERS_PYTHON.exists():
        sys.exit(f"{PEERS_PYTHON} is missing. `make bench` installs the peers.")
    effort = Effort(60 * options.search_minutes, **(SMOKE if options.smoke else {}))
    results: dict[str, Result | None] = dict.fromkeys(options.only or GOALS)
    failed = False
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory() as work:
        rows = Rows(Path(work), options.cases, effort)
        for key in results:
            try:
                results[key] = getattr(rows, key)()
                print_row(key, results[key])
            except SkippedError as reason:
                print(f"{key}: skipped, as {reason}.\n", flush=True)
            except Exception:  # one broken row must not cost the others their minutes
                failed = True
                print(f"{key}: FAILED\n{traceback.format_exc()}", flush=True)
    print_table(results)
    if options.smoke:
        print("This was a smoke test: its figures mean nothing.")
    print(json.dumps({key: round(result.ratio, 2) if result else None for key, result in results.items()}))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
