"""Simulate the false-alarm rate and the power of `evaluate`: python benchmarks/monitoring.py"""

from collections import Counter

import numpy as np
import pandas as pd

import splitscore

TARGET_TYPES = "common", "rare", "multiclass", "normal", "skewed"
TRAINING_ROW_COUNTS = 500, 2_000, 8_000
REPEATS_BY_BATCH_SIZE = {20: 40, 100: 30, 1_000: 20, 10_000: 8, 100_000: 2}


def generate_table(rng: np.random.Generator, row_count: int, target_type: str) -> pd.DataFrame:
    tenure, income = rng.integers(0, 72, row_count), rng.lognormal(10, 1, row_count)
    store = np.minimum(rng.zipf(1.6, row_count), 400)
    score = 1.6 * (tenure < 12) + 0.9 * (store % 2) + 0.9 * (income > 30_000) - 1.2
    noise = rng.logistic(size=row_count)
    targets = {
        "common": score + noise > 0.8,
        "rare": 1.5 * score + noise > 4.5,
        "multiclass": np.digitize(score + noise, [-1, 0.5, 2]),
        "normal": score + rng.normal(size=row_count),
        "skewed": np.exp(score + rng.normal(size=row_count)),
    }
    income[rng.random(row_count) < 0.03] = np.nan
    stores = pd.Categorical.from_codes(store, pd.Index([f"s{index}" for index in range(401)]))
    columns = {"tenure": tenure, "income": income, "store": stores, "y": targets[target_type]}
    return pd.DataFrame(columns)


def main() -> None:
    rng, counts = np.random.default_rng(0), Counter[tuple[int, str]]()
    for target_type in TARGET_TYPES:
        for training_row_count in TRAINING_ROW_COUNTS:
            training = generate_table(rng, training_row_count, target_type)
            tree = splitscore.tree(training, "y", keep_ids=True, quiet=True)
            for size, repeat_count in REPEATS_BY_BATCH_SIZE.items():
                for repeat in range(repeat_count):
                    batch = generate_table(rng, size, target_type)
                    findings = splitscore.evaluate(tree, batch, quiet=True).findings
                    counts.update((size, key) for key in ["unchanged", *findings])
                    if repeat < 2:
                        batch["tenure"] *= 30
                        findings = splitscore.evaluate(tree, batch, quiet=True).findings
                        counts.update((size, f"days: {key}") for key in ["changed", *findings])
    print(pd.Series(counts).unstack(fill_value=0).to_string())


if __name__ == "__main__":
    main()
