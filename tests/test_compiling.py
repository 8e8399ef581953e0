"""The cache of compiled code, shared by real processes."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from plantcast.utils.numba_cache import compiled
from .factor import factor

@compiled()
def second_row(table):
    return factor() * table[1].sum()
"""
FACTOR = "from numba import njit\n\n@njit\ndef factor():\n    return {}\n"
# Each file that it is about to put into the cache waits for a line, or for the end of the input.
SCRIPT = """
import sys
import numpy as np
from sums.kernel import second_row

def pause(event, arguments):
    if event == "os.rename" and ".nb" in str(arguments[1]):
        print("saving", file=sys.stderr, flush=True)
        sys.stdin.readline()

sys.addaudithook(pause)
print([second_row(np.arange(6).reshape(2, 3).copy(order)) for order in sys.argv[1]], len(second_row.stats.cache_hits))
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "sums").mkdir()
    (tmp_path / "sums" / "kernel.py").write_text(KERNEL)
    (tmp_path / "sums" / "factor.py").write_text(FACTOR.format(1))

    def start(orders, **environment):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-B", "-c", SCRIPT, orders]
        return subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment, text=True, **pipes)

    return start


def output(process):
    return process.communicate(timeout=60)[0].strip()


def test_processes_that_compile_at_once_leave_the_right_code_for_each_memory_order(start):
    first, second = start("C"), start("F")
    assert first.stderr.readline() == second.stderr.readline() == "saving\n"
    print(file=first.stdin, flush=True)
    first.stderr.readline()
    assert output(second) == output(first) == "[12] 0"
    assert output(start("FC")) == "[12, 12] 2"


def test_an_edit_to_a_called_module_is_noticed(start, tmp_path):
    assert output(start("C")) == "[12] 0"
    (tmp_path / "sums" / "factor.py").write_text(FACTOR.format(2))
    assert output(start("C")) == "[24] 0"


def test_a_file_cut_short_is_compiled_again(start, tmp_path):
    output(start("C", NUMBA_CACHE_DIR=str(tmp_path / "cache")))
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:1000])
    assert [output(start("C", NUMBA_CACHE_DIR=str(tmp_path / "cache"))) for _ in range(2)] == ["[12] 0", "[12] 1"]


def test_it_runs_where_no_folder_can_be_written(start, tmp_path):
    (blocked := tmp_path / "sums" / "__pycache__").touch()
    elsewhere = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked))
    assert [output(start("C", **elsewhere)) for _ in range(2)] == ["[12] 0"] * 2
