import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from splitscore.data.string_array import StringArray


@given(st.lists(st.text(max_size=20), max_size=30), st.integers(0, 2**32), st.integers(1, 200))
def test_dictionary_encode_matches_dict(values, seed, count):
    indices = np.random.default_rng(seed).integers(len(values), size=count) if values else []
    strings = [values[index] for index in indices]
    unique_strings, codes = StringArray.from_strings(strings).dictionary_encode(1)
    assert list(unique_strings) == list(dict.fromkeys(strings))
    assert list(unique_strings.take(codes)) == strings
