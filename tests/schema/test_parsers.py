"""The number and date parsers and the rank encoding, compared with Python and NumPy."""

from datetime import datetime

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from splitscore._kernels.dense_rank import compute_dense_ranks
from tests.column_values import decode_dataset, make_csv_with_target


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2), st.integers(0, 9))
def test_number_parser_matches_float(read_input, numbers, decimal_count):
    shortest = [repr(number) for number in numbers]
    fixed_point = [f"{number % 1e7:.{decimal_count}f}" for number in numbers]
    for fields in (shortest, fixed_point):
        dataset = read_input(make_csv_with_target(fields))
        assert decode_dataset(dataset)["x"] == [float(field) for field in fields]


@given(st.lists(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)), min_size=2))
def test_date_parser_matches_numpy(read_input, dates):
    column = read_input(make_csv_with_target([date.isoformat() for date in dates])).columns[0]
    assert (column.values[column.codes] == np.array(dates, "M8[us]").astype(np.int64)).all()


def assert_ranks_match_numpy(matrix):
    results = compute_dense_ranks(matrix)
    for numbers, (values, ranks, missing_count) in zip(matrix, results, strict=True):
        expected = np.unique(numbers[~np.isnan(numbers)]) + 0.0
        assert values.tobytes() == expected.tobytes()
        assert ranks.tolist() == np.searchsorted(expected, numbers).tolist()
        assert missing_count == np.isnan(numbers).sum()


@given(st.lists(st.floats(), min_size=1), st.integers(0, 400), st.sampled_from([0, 1e-9, 1]))
def test_dense_ranks_match_numpy(pool, count, noise_scale):
    rng = np.random.default_rng(count)
    assert_ranks_match_numpy(rng.choice(pool, (2, count)) + noise_scale * rng.random((2, count)))


@given(
    st.integers(0, 2**32),
    st.sampled_from([0, -3, 2**31, 2**48 - 500, -(2**48), 2**53]),
    st.integers(1, 4000),
    st.integers(0, 14),
    st.lists(st.sampled_from([np.nan, -0.0, 0.1 + 0.2, 1e-300, np.inf]), max_size=2),
)
def test_dense_ranks_of_fixed_point_numbers_match_numpy(
    seed, start, step_count, decimal_count, special_values
):
    rng = np.random.default_rng(seed)
    matrix = (start + rng.integers(step_count, size=(3, 60))) / 10.0**decimal_count
    matrix[1, :30] = matrix[1, :30].round(decimal_count // 2)
    matrix[2, rng.integers(60, size=len(special_values))] = special_values
    assert_ranks_match_numpy(matrix)
