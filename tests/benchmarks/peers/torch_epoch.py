"""Epochs of `torch.nn.LSTM` in a bare loop, over windows that are already cut and time-major."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from worker import WARM_UP_EPOCHS, median_seconds, serve


def _uniform_dropout(values: Tensor, rate: float) -> Tensor:
    return values * torch.rand_like(values).ge_(rate).div_(1 - rate)


_DROPOUTS = {"torch's dropout": nn.functional.dropout, "dropout from torch.rand": _uniform_dropout}


def time_epochs(windows_file: str, network: dict, recipe: dict) -> dict:
    """The seconds of an epoch with each way to draw the dropout."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    windows = np.load(windows_file)
    sequences, labels = (torch.from_numpy(windows[key]).transpose(0, 1).contiguous() for key in ("sequences", "labels"))
    lower, upper = network["units"]
    first, second, head = nn.LSTM(sequences.shape[2], lower), nn.LSTM(lower, upper), nn.Linear(upper, labels.shape[2])
    optimizer = torch.optim.RMSprop(nn.ModuleList([first, second, head]).parameters(), recipe["learning_rate"], 0.9)

    def epoch(dropout) -> None:
        for chosen in torch.randperm(sequences.shape[1]).split(recipe["batch"]):
            hidden = dropout(first(sequences.index_select(1, chosen))[0], network["dropout"])
            hidden = dropout(second(hidden)[0][-len(labels) :], network["dropout"])
            nn.functional.mse_loss(head(hidden), labels.index_select(1, chosen)).sqrt().backward()
            optimizer.step()
            optimizer.zero_grad()

    timed = recipe["epochs"] - WARM_UP_EPOCHS
    return {name: median_seconds(partial(epoch, each), timed, WARM_UP_EPOCHS) for name, each in _DROPOUTS.items()}


if __name__ == "__main__":
    serve(time_epochs)
