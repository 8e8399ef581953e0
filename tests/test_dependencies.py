import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def test_each_declared_floor_is_the_version_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = (line.split("==") for line in (ROOT / "requirements.lock").read_text().split())
    locked = {canonicalize_name(name): Version(version).release for name, version in pins}
    extras = [each for group in project["optional-dependencies"].values() for each in group]
    floors = {
        canonicalize_name(required.name): Version(clause.version).release
        for required in map(Requirement, [*project["dependencies"], *extras])
        for clause in required.specifier
    }
    assert len(floors) >= len(project["dependencies"]) and floors == {name: locked[name] for name in floors}
