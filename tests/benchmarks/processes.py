"""Starting each side's processes, on the same cores and with the same numerical libraries' settings."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).absolute().parent
PEERS_PYTHON = HERE.parents[1] / ".venv-peers" / "bin" / "python"
CORES = sorted(os.sched_getaffinity(0))
ONE_CORE = CORES[-1:]

# Inherited, these would pick slower kernels, starve a side of threads, slow imports, or reach a team's servers.
_NOT_INHERITED = ("OPENBLAS_", "OMP_", "MKL_", "MALLOC_", "MLFLOW_", "PREFECT_", "PLANTCAST_", "PYTHONDONTWRITE")
_PEER_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # NeuralForecast imports Ray; nothing may start it
    "CUDA_VISIBLE_DEVICES": "",
    "JAX_PLATFORMS": "cpu",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # glibc keeps freed memory, which nearly halves an epoch of torch's LSTM. Our side gets no such help.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_TOP_PAD_": str(2**26),
}


class Finished(NamedTuple):
    output: str
    seconds: float  # wall time, from start to exit

    @property
    def answer(self) -> dict:
        return json.loads(self.output.splitlines()[-1])


class ProcessError(Exception):
    pass


def plantcast(home: Path, *arguments: object) -> Finished:
    return _run([Path(sys.executable).with_name("plantcast"), *arguments], CORES, home.parent, _our_settings(home))


def ours(module: str, work: Path, **arguments: object) -> Finished:
    """On one core. `work` holds the stores of any model that it opens."""
    return _run(_worker(sys.executable, f"ours.{module}", arguments), ONE_CORE, work, _our_settings(work / "home"))


def peer(module: str, work: Path, cores: list[int], keras_backend: str = "", **arguments: object) -> Finished:
    settings = _PEER_SETTINGS | {"KERAS_BACKEND": keras_backend, "KERAS_HOME": str(work / "keras")}
    return _run(_worker(PEERS_PYTHON, f"peers.{module}", arguments), cores, work, settings)


def _our_settings(home: Path) -> dict[str, str]:
    return {"PLANTCAST_HOME": str(home), "CUDA_VISIBLE_DEVICES": ""}


def _worker(python: Path | str, module: str, arguments: dict) -> list:
    return [python, "-m", module, json.dumps(arguments, default=str)]


def _run(command: list, cores: list[int], folder: Path, settings: dict[str, str]) -> Finished:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    words, started = list(map(str, command)), time.perf_counter()
    done = subprocess.run(
        words,
        cwd=folder,
        env=environment | settings,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise ProcessError(f"{' '.join(words)} ended with {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
    return Finished(done.stdout, time.perf_counter() - started)
