"""The rows of the speed table: each runs our side and its peers, and compares them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from problem import Problem
from problems import REAL_CASE, demo_problem, real_problem
from processes import CORES, ONE_CORE, ours, peer, plantcast

from plantcast.config.presets import GIBBSITE_RECIPE

# Each back end's name in Keras, and whether it compiles with XLA.
KERAS_BACKENDS = {
    "Keras on TensorFlow": ("tensorflow", False),
    "Keras on TensorFlow with XLA": ("tensorflow", True),
    "Keras on JAX": ("jax", True),
    "Keras on torch": ("torch", False),
}


@dataclass(frozen=True)
class Effort:
    """The defaults are the benchmark. The two dictionaries cut the peers' training short, for a smoke test."""

    search_seconds: float
    epochs: int = 7
    forecasts: int = 200
    trials: int = 12
    paper_recipe: dict = field(default_factory=dict)
    autolstm: dict = field(default_factory=dict)


class Result(NamedTuple):
    our_seconds: float
    peer_seconds: float
    peer: str
    notes: list[str]
    doubts: tuple[str, ...] = ()  # why the ratio cannot be taken as it stands

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.our_seconds


class Searched(NamedTuple):
    seconds: float
    error: float


class SkippedError(Exception):
    pass


class Rows:
    """Work that several rows need is done once."""

    def __init__(self, work: Path, cases: Path, effort: Effort) -> None:
        self.work, self.cases, self.effort = work, cases, effort

    def epoch_vs_keras(self) -> Result:
        return self._keras_epochs

    def epoch_vs_torch(self) -> Result:
        # torch.nn.LSTM has no recurrent dropout, so neither side has.
        mine, same_work = self._our_epochs({"cells": ["tanh", "tanh"], "recurrent_dropout": 0})
        times = peer("torch_epoch", self.work, ONE_CORE, **same_work).answer
        return self._epoch_result(mine, {f"torch.nn.LSTM, {way}": seconds for way, seconds in times.items()})

    def search_vs_paper(self) -> Result:
        fastest, mine = self._keras_epochs.peer, self._demo_search
        backend, xla = KERAS_BACKENDS[fastest]
        settings = {"keras_backend": backend, "xla": xla, "recipe": GIBBSITE_RECIPE | self.effort.paper_recipe}
        return self._against_search(self._demo, mine, f"the paper's search, {fastest}", "keras_search", **settings)

    def search_vs_neuralforecast(self) -> Result:
        if not (self.cases / REAL_CASE / "case.json").exists():
            raise SkippedError(f"{self.cases} does not hold the real case '{REAL_CASE}'; set CASES to its folder")
        folder = self.work / "real"
        folder.mkdir()
        problem = real_problem(folder, self.cases / REAL_CASE)
        mine = self._our_search(problem, folder)
        return self._against_search(problem, mine, "AutoLSTM", "neuralforecast_search", overrides=self.effort.autolstm)

    def forecast_vs_peers(self) -> Result:
        _ = self._demo_search  # it registers the model
        request = {"problem": self._saved(self._demo), "repeats": self.effort.forecasts}
        mine = ours("forecast", self.work, **request).answer
        size = {key: mine[key] for key in ("history", "parameters")}
        times = {}
        for module in ("darts_forecast", "neuralforecast_forecast"):
            answer = peer(module, self.work, ONE_CORE, **request, **size).answer
            times |= {f"{name} ({answer['parameters']:,} parameters)": each for name, each in answer["seconds"].items()}
        note = (
            f"Ours: {mine['family']}, {mine['parameters']:,} parameters; every network reads {mine['history']} steps."
        )
        again = f"Ours is the mean over successive origins. From a new history it takes {mine['seconds_first']:.3g} s."
        return _against_fastest(mine["seconds"], times, [note, again])

    @cached_property
    def _demo(self) -> Problem:
        return demo_problem(self.work)

    def _saved(self, problem: Problem) -> Path:
        return problem.save(self.work / f"{problem.area}.json")

    @cached_property
    def _keras_epochs(self) -> Result:
        mine, same_work = self._our_epochs({})
        times = {
            name: peer("keras_epoch", self.work, ONE_CORE, backend, xla=xla, **same_work).answer["seconds"]
            for name, (backend, xla) in KERAS_BACKENDS.items()
        }
        return self._epoch_result(mine, times)

    def _our_epochs(self, changes: dict) -> tuple[dict, dict]:
        """Our answer, and the arguments with which a peer does the same work."""
        windows = {"windows_file": self.work / "windows.npz"}
        problem = self._saved(self._demo)
        mine = ours("epoch", self.work, problem=problem, changes=changes, epochs=self.effort.epochs, **windows).answer
        return mine, windows | {key: mine[key] for key in ("network", "recipe")}

    @cached_property
    def _matrix_rate(self) -> float:
        return ours("matrix_rate", self.work).answer["flop_a_second"]

    def _epoch_result(self, mine: dict, times: dict[str, float]) -> Result:
        rate = mine["flop"] / mine["seconds"]
        notes = [
            "{:,} windows of {} steps and {} columns.".format(*mine["shape"]),
            f"Ours does {mine['flop'] / 1e9:.1f} GFLOP of matrix products at {rate / 1e9:.0f} GFLOP/s: "
            f"{rate / self._matrix_rate:.0%} of the core's float32 rate of {self._matrix_rate / 1e9:.0f} GFLOP/s.",
        ]
        return _against_fastest(mine["seconds"], times, notes)

    @cached_property
    def _demo_search(self) -> Searched:
        return self._our_search(self._demo, self.work)

    @cached_property
    def _compiled(self) -> None:
        """An untimed run, since Numba compiles once for an installation, not once for a search."""
        plantcast(self.work / "warm-up", "train", self._demo.plant_file, "--area", self._demo.area, "--trials", 1)

    def _our_search(self, problem: Problem, folder: Path) -> Searched:
        _ = self._compiled
        home, origins, out = folder / "home", folder / "origins.txt", folder / "forecasts.csv"
        area = (problem.plant_file, "--area", problem.area)
        trained = plantcast(home, "train", *area, "--until", problem.test_start, "--trials", self.effort.trials)
        origins.write_text("\n".join(problem.origins))
        plantcast(home, "backtest", *area, "--model", "challenger", "--origins", origins, "--out", out)
        table = pd.read_csv(out).pivot(index=["origin", "time"], columns="tag", values="forecast")[problem.targets]
        return Searched(trained.seconds, problem.score(table.to_numpy().reshape(-1, problem.horizon, table.shape[1])))

    def _against_search(self, problem: Problem, mine: Searched, name: str, module: str, **settings: object) -> Result:
        trials, forecasts = self.effort.trials, self.work / f"{module}.npy"
        settings |= {"trials": trials, "seconds": self.effort.search_seconds, "forecasts_file": forecasts}
        done = peer(module, self.work, CORES, problem=self._saved(problem), **settings)
        error, finished = problem.score(np.load(forecasts)), done.answer["finished"]
        notes = [
            f"{problem.area}, {trials} trials, {len(CORES)} cores; the peer trained {done.answer['work']}.",
            f"Test MAE over persistence's, {len(problem.origins)} origins: ours {mine.error:.3f}, peer {error:.3f}.",
        ]
        doubts = []
        if mine.error > error:
            doubts.append("Our test error is NOT equal or lower, so the ratio does not count.")
        if finished < trials:
            doubts.append(
                f"The peer was stopped with {finished} of {trials} trials finished: the ratio is a lower bound, "
                "and its whole search might err less. Raise --search-minutes to let it finish."
            )
        return Result(mine.seconds, done.seconds, name, notes, tuple(doubts))


def _against_fastest(our_seconds: float, times: dict[str, float], notes: list[str]) -> Result:
    fastest = min(times, key=times.get)
    return Result(
        our_seconds, times[fastest], fastest, [f"{name}: {each:.3g} s" for name, each in times.items()] + notes
    )
