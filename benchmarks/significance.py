"""Simulate the false-positive rate and the power of `rank`'s p-values.

    python -m benchmarks.significance [TABLE_COUNT]

Each scenario generates seeded tables of noise columns and one column with an effect.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from splitscore.data.column import Column, get_code_dtype
from splitscore.data.dataset import Dataset
from splitscore.data.schema import MICROSECONDS_PER_DAY, ColumnType
from splitscore.options import RankOptions
from splitscore.ranking.rank import rank_dataset

NOISE_COLUMN_COUNT = 20

type Array = np.ndarray[Any, Any]
type Rng = np.random.Generator


class Table(NamedTuple):
    target: Array
    """Floats for regression, and otherwise classes."""
    signal: Array
    sample_noise: Callable[[], Array]
    """Floats for a numeric column, and otherwise categories."""
    weights: Array | None = None
    groups: Array | None = None
    days: Array | None = None
    given: Array | None = None


class Rates(NamedTuple):
    false_positive: float
    """The fraction of noise columns with p < 0.05."""
    family_wise: float
    """The fraction of tables in which a noise column is significant after the Holm correction."""
    untested: float
    """The fraction of noise columns without a p-value."""
    power: float
    """The fraction of tables in which the column with an effect has p < 0.05."""


def sample_classes(rng: Rng, log_odds: Array) -> Array:
    return rng.logistic(size=len(log_odds)) < log_odds


def sample_feature(rng: Rng, row_count: int) -> Array:
    """Return a continuous, discrete, incomplete, binary, skewed or high-cardinality column."""
    values = rng.normal(size=row_count)
    return [
        values,
        values.round(),
        np.where(rng.random(row_count) < 0.3, np.nan, values.round(1)),
        values > 0,
        rng.geometric(0.4, row_count),
        rng.integers(min(row_count // 4, 300), size=row_count),
    ][rng.integers(6)]


def sample_autoregression(rng: Rng, length: int, coefficient: float) -> Array:
    return np.convolve(rng.normal(size=length), coefficient ** np.arange(length))[:length]


def make_independent(
    row_count: int,
    sample_target: Callable[[Rng, Array], Array],
    sample_weights: Callable[[Rng, Array], Array] | None = None,
) -> Callable[[Rng], Table]:
    def make_table(rng: Rng) -> Table:
        x = rng.normal(size=row_count)
        y = sample_target(rng, x)
        weights = sample_weights(rng, y) if sample_weights else None
        return Table(y, x, lambda: sample_feature(rng, row_count), weights)

    return make_table


def make_grouped(rng: Rng, row_noise: float) -> Table:
    sizes = np.ceil(rng.lognormal(1, 1, 200)).astype(int)
    groups, x = np.arange(200).repeat(sizes), rng.normal(size=200)
    y = (0.5 * x + rng.normal(size=200))[groups] + rng.normal(size=len(groups))

    def sample_noise() -> Array:
        is_replaced = rng.random(len(groups)) < row_noise
        values = sample_feature(rng, 200)
        return np.where(is_replaced, rng.choice(values, len(groups)), values[groups])

    return Table(y, x[groups], sample_noise, groups=groups)


def make_series(rng: Rng, row_count: int, coefficient: float, noise: float = 0) -> Table:
    x = rng.random(row_count) < 0.5
    y = sample_autoregression(rng, row_count, coefficient)
    y += y.std() * (10 / np.sqrt(row_count) * x + noise * rng.normal(size=row_count))
    return Table(
        y, x, lambda: sample_autoregression(rng, row_count, coefficient), days=np.arange(row_count)
    )


def make_near_duplicates(rng: Rng, has_classes: bool) -> Table:
    z, x = rng.normal(size=(2, 3000))
    y = z + 0.15 * x + rng.normal(0, 0.5, 3000)
    return Table(y > 0 if has_classes else y, x, lambda: z + rng.normal(0, 0.1, 3000), given=z)


def add_normal_noise(rng: Rng, values: Array) -> Array:
    return values + rng.normal(size=len(values))


SCENARIOS: dict[str, Callable[[Rng], Table]] = {
    "2 classes, 40 rows": make_independent(40, lambda rng, x: sample_classes(rng, 1.5 * x)),
    "2 classes, 1,000 rows": make_independent(1000, lambda rng, x: sample_classes(rng, x / 4)),
    "U shape": make_independent(1000, lambda rng, x: sample_classes(rng, (x**2 - 1) / 4)),
    "rare class (1%)": make_independent(2000, lambda rng, x: sample_classes(rng, x - 5)),
    "12 classes": make_independent(
        600, lambda rng, x: add_normal_noise(rng, x / 4).argsort().argsort() // 50
    ),
    "normal target": make_independent(500, lambda rng, x: add_normal_noise(rng, x / 6)),
    "lognormal target": make_independent(2000, lambda rng, x: rng.lognormal(x / 8)),
    "one outlier": make_independent(
        500, lambda rng, x: add_normal_noise(rng, x / 6) + 900 * (np.arange(500) == 0)
    ),
    "95% zeros": make_independent(
        4000, lambda rng, x: sample_classes(rng, x / 2 - 3) * rng.lognormal(size=4000)
    ),
    "class weights": make_independent(
        10_000,
        lambda rng, x: sample_classes(rng, x / 2 - 4.6),
        lambda _, y: np.where(y, 49.5, 0.5),
    ),
    "lognormal weights": make_independent(
        1000,
        lambda rng, x: sample_classes(rng, x / 2),
        lambda rng, y: rng.lognormal(size=len(y)),
    ),
    "unequal groups": lambda rng: make_grouped(rng, 0),
    "columns vary in groups": lambda rng: make_grouped(rng, 0.2),
    "random walks": lambda rng: make_series(rng, 600, 1),
    "noisy random walks": lambda rng: make_series(rng, 600, 1, noise=1.5),
    "random walks, 60 rows": lambda rng: make_series(rng, 60, 1),
    "AR(1), 0.8": lambda rng: make_series(rng, 1000, 0.8),
    "near duplicate of given": lambda rng: make_near_duplicates(rng, has_classes=False),
    "the same, 2 classes": lambda rng: make_near_duplicates(rng, has_classes=True),
}


def encode_column(name: str, values: Array, column_type: ColumnType = "numeric") -> Column:
    unique, codes = np.unique(values, return_inverse=True)
    codes = codes.astype(get_code_dtype(len(unique)))
    if values.dtype != float:
        return Column(name, "categorical", codes, categories=[*map(str, unique)])
    return Column(name, column_type, codes, int(np.isnan(values).sum()), unique[~np.isnan(unique)])


def simulate_scenario(name: str, table_count: int) -> Rates:
    rng, rows = np.random.default_rng(1), []
    for _ in range(table_count):
        table = SCENARIOS[name](rng)
        columns = [encode_column(f"x{i}", table.sample_noise()) for i in range(NOISE_COLUMN_COUNT)]
        columns.append(encode_column("signal", table.signal))
        if table.days is not None:
            columns.append(encode_column("day", table.days * float(MICROSECONDS_PER_DAY), "date"))
        if table.given is not None:
            columns.append(encode_column("given", table.given))
        groups = None if table.groups is None else encode_column("group", table.groups)
        target = encode_column("y", table.target)
        dataset = Dataset(name, target, columns, weights=table.weights, groups=groups)
        options = RankOptions(given=[] if table.given is None else ["given"])
        scores = {column.name: column for column in rank_dataset(dataset, options).columns}
        noise = [scores[column.name] for column in columns[:NOISE_COLUMN_COUNT]]
        p_values = np.array([column.p_value for column in (scores["signal"], *noise)], float)
        has_error = any(column.is_significant for column in noise)
        untested = np.isnan(p_values[1:]).mean()
        rows.append([(p_values[1:] < 0.05).mean(), has_error, untested, p_values[0] < 0.05])
    return Rates(*np.mean(rows, axis=0).tolist())


if __name__ == "__main__":
    print("| scenario | p < 0.05 | any significant | no p-value | power |\n|---|---|---|---|---|")
    for scenario in SCENARIOS:
        rates = simulate_scenario(scenario, int(sys.argv[1]) if sys.argv[1:] else 100)
        print(f"| {scenario} | {rates[0]:.1%} |", *(f"{rate:.0%} |" for rate in rates[1:]))
