"""The default model against the gibbsite paper's presets on the simulated areas, through `plantcast train`."""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from plantcast.app.demo import write_demo
from plants import cli, forget_servers


def errors_in_test_period(plant_file):
    home = plant_file.with_name("home")
    cli(home, "train", plant_file).check_returncode()
    status = json.loads(cli(home, "status", plant_file, "--json").stdout)
    return {area: each["scores"]["challenger"]["test_relative_mae"] for area, each in status.items()}


if __name__ == "__main__":
    forget_servers()
    with tempfile.TemporaryDirectory() as folder:
        write_demo("gibbsite", default := Path(folder, "gibbsite.yaml"))
        keys = yaml.safe_load(default.read_text())
        del keys["areas"]["area10-lab"]  # the paper has no soft sensor
        default.write_text(yaml.safe_dump(keys))
        for area, settings in keys["areas"].items():
            settings["preset"] = f"gibbsite-{area}"
        (pinned := default.with_name("presets.yaml")).write_text(yaml.safe_dump(keys))
        print(
            pd.DataFrame({"default": errors_in_test_period(default), "preset": errors_in_test_period(pinned)}).T.round(
                3
            )
        )
