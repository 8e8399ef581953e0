from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plantcast.models.linear.features import KNOTS, LagFeatures, fitted_steps, knot_weights
from plantcast.models.linear.least_squares import Design

HISTORY_TERMS = np.array([(0, 0, 0, 1), (0, 1, 2, 1), (1, 2, 9, 1), (2, 16, 64, 1)])
# Bins of two planned tags, and between them the same time on earlier days.
HORIZON_TERMS = np.array([(1, 0, 1, 0), (1, 1, 4, 0), (1, 48, 96, 24), (1, 4, 32, 0), (2, 0, 3, 0), (0, 48, 72, 24)])


def by_definition(inputs, origin, step):
    """The values of the history terms, and of the horizon terms, one at a time."""

    def mean(column, rows):
        return inputs[np.clip(rows, 0, len(inputs) - 1), column].mean()

    def change(column, near, far, stride):
        lags = np.arange(near, far, stride or 1)
        if stride:
            return mean(column, origin + step - lags) - mean(column, origin - lags)
        return mean(column, np.maximum(origin + step - lags, origin)) - inputs[origin, column]

    history = [
        mean(column, origin - np.arange(near, far)) - inputs[origin, column] if far else inputs[origin, column]
        for column, near, far, _ in HISTORY_TERMS
    ]
    return history + [change(*term) for term in HORIZON_TERMS]


@given(st.integers(0, 99), st.integers(1, 40), st.integers(0, 20))
def test_the_design_and_its_weighted_sum_follow_the_definition_of_the_terms(seed, horizon, count):
    random = np.random.default_rng(seed)
    inputs = np.asfortranarray(random.normal(size=(150, 3)), np.float32)
    data = SimpleNamespace(inputs=inputs, schema=SimpleNamespace(horizon=horizon))
    terms = LagFeatures(HISTORY_TERMS, HORIZON_TERMS, random.uniform(0.5, 3, 10).astype(np.float32))
    origins, steps = random.integers(150, size=count), fitted_steps(horizon)
    values = np.reshape([by_definition(inputs, origin, step) for origin in origins for step in steps], (-1, 10))
    history, ahead = np.split(
        values.clip(-terms.clip_bounds, terms.clip_bounds).reshape(count, len(steps), 10), [4], axis=2
    )

    design = terms.design(data, origins, steps)
    np.testing.assert_allclose(design.history, history[:, 0], atol=1e-5)
    np.testing.assert_allclose(design.horizon, ahead, atol=1e-5)
    at_knots, shared = random.normal(size=(min(KNOTS, horizon), 4)), random.normal(size=6)
    expected = np.einsum("osj,sk,kj->os", history, design.shares, at_knots) + ahead @ shared
    np.testing.assert_allclose(terms.changes(data, origins, steps, np.append(at_knots, shared)), expected, atol=1e-4)


@given(st.integers(0, 99), st.integers(1, 14), st.integers(0, 4), st.integers(0, 4))
def test_moments_equal_those_of_the_full_design_matrix(seed, horizon, past, ahead):
    random = np.random.default_rng(seed)
    history, planned = (random.normal(size=shape).astype(np.float32) for shape in ((30, past), (30, horizon, ahead)))
    design = Design(history, planned, knot_weights(horizon, 5))
    changes = np.where(random.random((30, horizon)) < 0.3, np.nan, random.normal(size=(30, horizon)))
    importance = random.random((30, horizon))
    at_knots = np.einsum("sk,oj->oskj", design.shares, history).reshape(30, horizon, -1)
    known = ~np.isnan(changes)
    rows, weights = np.concatenate([at_knots, planned], axis=2)[known], importance[known] / importance[known].sum()

    moments = design.moments(changes, importance)
    np.testing.assert_allclose(moments.gram, rows.T @ (weights[:, None] * rows), atol=1e-5)
    np.testing.assert_allclose(moments.cross, rows.T @ (weights * changes[known]), atol=1e-5)
