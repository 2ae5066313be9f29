import json
import pickle
from copy import replace
from random import Random
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splitscore.api.reading import read_model
from splitscore.data.schema import MICROSECONDS_PER_DAY as DAY
from splitscore.data.schema import ColumnSchema, ParseOptions
from splitscore.errors import DataError
from splitscore.trees.model import (
    FALLBACK_FRACTIONAL,
    FALLBACK_STOP,
    BinnedSplit,
    CompetitorSplit,
    CpTableRow,
    Evaluation,
    MultiwaySplit,
    SubsetSplit,
    SurrogateSplit,
    ThresholdSplit,
    TrainingSummary,
)
from splitscore.trees.serialization.decoder import decode_model
from splitscore.trees.serialization.encoder import encode_model
from splitscore.trees.serialization.file_format import format_exact_date, parse_exact_date
from tests.export.engines import export_model
from tests.model_factories import draw_random_model, make_chain_model, make_model, make_node

COLUMNS = [
    ColumnSchema(
        "plan",
        "categorical",
        ["a", "b", "c"],
        ParseOptions(match_mode="caseless"),
        has_missing=True,
    ),
    ColumnSchema("age", "numeric", (), ParseOptions(decimal=",", missing_tokens=("-1",)), True),
    ColumnSchema("joined", "date", (), ParseOptions(day_first=True), is_integer=True),
]
AGE_SPLIT = ThresholdSplit(">=", 30.5)
SURROGATES = [
    SurrogateSplit("joined", ThresholdSplit("<", 18_000.5 * DAY, 18_001.0 * DAY), 0.8, 0.5),
    SurrogateSplit("plan", SubsetSplit(["a"], ["b"]), 0.7, 0.2),
]
COMPETITORS = [
    CompetitorSplit("age", AGE_SPLIT, 0.4, 0.9),
    CompetitorSplit("plan", None, 0.1, None, "a reason"),
]
CART_FIELDS = {"surrogates": SURROGATES, "complexity": 0.25, "competitors": COMPETITORS}
NODES = [
    make_node(6, 5, "plan", MultiwaySplit(["a", "c"], True), [1, 4, 7], 2, improvement=1.5),
    make_node(3, 2, "age", AGE_SPLIT, [2, 3], 1, **CART_FIELDS),
    make_node(3, 0),
    make_node(0, 2),
    make_node(2, 3, "joined", BinnedSplit([18_000.0 * DAY]), [5, 6], FALLBACK_FRACTIONAL),
    make_node(2, 0),
    make_node(0, 3),
    make_node(1, 0),
]
FULL_MODEL = replace(
    make_model(NODES, *COLUMNS),
    training=TrainingSummary("t.csv", 11, 4, 1, ["id"], 9, ["a note"], ["a warning"]),
    importance={"plan": 1.5, "age": 0.5},
    cp_table=[CpTableRow(0.25, 0, 1.0), CpTableRow(0.01, 3, 0.0)],
    class_weights=[0.5, 2.0],
    evaluation=Evaluation(
        "folds",
        11.0,
        0.5,
        (0.4, 0.9),
        folds=5,
        grouped_by="id",
        accuracy=0.7,
        classes=["no", "yes"],
        confusion=[[4.0, 2.0], [1.0, 4.0]],
        recall=[0.6, 0.8],
        precision=[0.8, None],
        auc=0.75,
        permutation_importance={"plan": 0.2},
    ),
)


def encode_bytes(model):
    return b"".join(encode_model(model))


def round_trip(model):
    return decode_model(encode_bytes(model), "m.json")


def to_comparable(value):
    """Convert a model to dicts and lists, with the fields that encoding would omit."""
    if isinstance(value, msgspec.Struct):
        return type(value), to_comparable(msgspec.structs.asdict(value))
    if hasattr(value, "__dataclass_fields__"):
        return {name: to_comparable(getattr(value, name)) for name in value.__dataclass_fields__}
    if isinstance(value, dict):
        return {key: to_comparable(item) for key, item in value.items()}
    return list(map(to_comparable, value)) if isinstance(value, list | tuple) else value


def get_error_message(data):
    with pytest.raises(DataError) as caught:
        decode_model(data, "m.json")
    message = str(caught.value)
    assert message.startswith("m.json ") and message.isprintable() and len(message) < 400
    return message


def test_round_trip_preserves_every_field():
    assert to_comparable(round_trip(FULL_MODEL)) == to_comparable(FULL_MODEL)


@given(draw_random_model())
def test_round_trip_preserves_random_models(model):
    loaded = round_trip(model)
    assert to_comparable(loaded) == to_comparable(model)
    assert encode_bytes(loaded) == encode_bytes(model)


def test_unpickled_model_encodes_identically():
    assert encode_bytes(pickle.loads(pickle.dumps(FULL_MODEL))) == encode_bytes(FULL_MODEL)


def test_file_has_documented_keys():
    file = json.loads(encode_bytes(FULL_MODEL))
    assert (file["format_version"], file["target"], file["classes"]) == (2, "y", ["no", "yes"])
    assert file["cp_table"][0] == {"cp": 0.25, "nsplit": 0, "rel_error": 1}
    assert file["nodes"][1]["test"] == {"kind": "threshold", "op": ">=", "threshold": 30.5}
    assert file["nodes"][1]["surrogates"][0]["test"]["threshold"] == "2019-04-14T12:00:00"
    assert file["nodes"][2] == {"n": 3, "prediction": "no", "counts": [3, 0], "risk": 0}


def test_internal_node_writes_zero_improvement_and_empty_surrogates():
    model = make_chain_model(1, FALLBACK_STOP)
    root = json.loads(encode_bytes(model))["nodes"][0]
    assert (root["improvement"], root["surrogates"], root["fallback"]) == (0, [], "stop")
    assert not {"rivals", "complexity"} & root.keys()


def test_category_without_rows_gets_empty_leaf():
    file = json.loads(encode_bytes(FULL_MODEL))
    root = file["nodes"][0]
    assert root["test"]["levels"] == ["a", "b", "c"]
    assert (root["children"], root["fallback"], file["leaves"]) == ([1, 8, 4, 7], 3, 6)
    assert file["nodes"][8] == {"n": 0, "prediction": "no", "counts": [0, 0], "risk": 0}


def test_empty_leaves_above_limit_are_omitted():
    with patch("splitscore.trees.serialization.encoder.MAX_EMPTY_LEAVES", 0):
        data = encode_bytes(FULL_MODEL)
    assert len(json.loads(data)["nodes"]) == 8
    assert to_comparable(decode_model(data, "m.json")) == to_comparable(FULL_MODEL)


def test_round_trip_has_no_depth_limit():
    assert round_trip(make_chain_model(3000, FALLBACK_FRACTIONAL)).leaf_count == 3001


@given(st.integers(-62_135_596_800_000_000, 253_402_300_799_000_000), st.sampled_from([0, 0.5]))
def test_date_round_trip_is_exact(microseconds, fraction):
    value = float(microseconds) + fraction
    assert parse_exact_date(format_exact_date(value)) == value


def test_non_unicode_source_name_is_escaped():
    model = replace(FULL_MODEL, training=TrainingSummary("caf\udce9.csv", 11, 3))
    assert round_trip(model).training.source == "caf\\udce9.csv"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_redirected_by_windows_shell_loads(tmp_path, encoding):
    path = tmp_path / "m.json"
    path.write_text(encode_bytes(FULL_MODEL).decode(), encoding, newline="\r\n")
    assert to_comparable(read_model(path)) == to_comparable(FULL_MODEL)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"a,b\n1,2\n",
        b"[]",
        b'{"rows": 12}',
        b"\x89PNG\r\n",
        b'{"format_version": "1"}',
        b"[" * 100_000,
        b'{"format_version": 1, "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        b'{"format_version": 1, "x": ' + b"[" * 3_000_000 + b"]" * 3_000_000 + b"}",
        b'{"format_version": 1}',
        encode_bytes(FULL_MODEL)[:-40],
        encode_bytes(FULL_MODEL).replace(b"30.5", b"NaN"),
    ],
    ids=range(12),
)
def test_non_model_data_is_rejected(data):
    assert "is not a splitscore model" in get_error_message(data)


def test_newer_format_is_recognized_without_nodes():
    assert "newer" in get_error_message(b'{"format_version": 99}')


def encode_with_value(file, path, value):
    """Set the item of `file` at the keys `path` to `value`, and return the file as JSON."""
    *parent_keys, last_key = path
    container = file
    for key in parent_keys:
        container = container[key]
    container[last_key] = value
    return json.dumps(file).encode()


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("format_version", 3, "newer"),
        ("format_version", 0, "format_version 0 does not exist"),
        ("algo", "forest", "algo"),
        ("classes", [], "classes is empty"),
        ("classes", ["no", "no"], "duplicate category"),
        ("target", "age", "duplicate column name"),
        ("target", "\ud800", "not a splitscore model"),
        ("leaves", 5, "leaves should be 6"),
        ("class_weights", [1, 0], "class_weights"),
        ("class_weights", [1], "class_weights"),
        ("training rows", 10**400, "out of range"),
        ("training totals", [1], "totals"),
        ("training totals", [1, -1], "totals"),
        ("evaluation confusion", [[1, 2]], "evaluation"),
        ("evaluation accuracy", None, "evaluation"),
        ("columns 0 spelling match", "fuzzy", "spelling"),
        ("columns 1 levels", ["a"], "cannot have categories"),
        ("nodes", [], "no rows"),
        ("nodes 1 children", [1, 3], "one tree"),
        ("nodes 1 children", [2, 2], "one tree"),
        ("nodes 1 children", [2, 99], "one tree"),
        ("nodes 1 children", [2, -1], "children"),
        ("nodes 1 column", "height", "not in columns"),
        ("nodes 1 column", "plan", "does not match the column type"),
        ("nodes 1 fallback", 2, "not a branch"),
        ("nodes 1 fallback", -1, "fallback"),
        ("nodes 1 test", None, "test is missing"),
        ("nodes 1 test threshold", "2020-01-01", "does not match the column type"),
        ("nodes 1 test threshold", 10**400, "out of range"),
        ("nodes 1 surrogates 0 test threshold", "2020-02-30", "day"),
        ("nodes 1 surrogates 1 test right", ["a"], "repeated"),
        ("nodes 0 test levels", ["a", "b", "z"], "not in the column"),
        ("nodes 0 test gap", False, "children does not match test"),
        ("nodes 0 fallback", "stop", "not the branch for missing values"),
        ("nodes 2 counts", [3], "does not match classes"),
        ("nodes 2 counts", [4, 0], "do not sum to n"),
        ("nodes 2 counts", [3, 5e-324], "too small"),
        ("nodes 2 risk", -1, "risk"),
        ("nodes 2 prediction", "maybe", "not a class"),
        ("nodes 2 prediction", "yes", "expected cost"),
        ("nodes 2 n", 30, "do not sum to n"),
        ("nodes 2 n", True, "nodes[2].n"),
        ("nodes 4 test cuts", ["2020-01-01", "2019-01-01"], "not increasing"),
    ],
    ids=lambda part: ascii(part)[:30],
)
def test_invalid_value_is_rejected(path, value, expected):
    keys = [int(key) if key.isdigit() else key for key in path.split()]
    file = json.loads(encode_bytes(FULL_MODEL))
    assert expected in get_error_message(encode_with_value(file, keys, value))


@pytest.fixture
def chain_file():
    return json.loads(encode_bytes(make_chain_model(2, FALLBACK_FRACTIONAL)))


def test_cycle_below_root_is_rejected(chain_file):
    chain_file["nodes"][0]["children"], chain_file["nodes"][2]["children"] = [1, 3], [2, 4]
    assert "precedes its parent" in get_error_message(json.dumps(chain_file).encode())


def test_split_without_rows_is_rejected(chain_file):
    chain_file["nodes"][2] |= {"n": 0, "counts": [0, 0]}
    assert "no rows" in get_error_message(json.dumps(chain_file).encode())


def test_split_without_fallback_is_rejected(chain_file):
    del chain_file["nodes"][0]["fallback"]
    assert "fallback is missing" in get_error_message(json.dumps(chain_file).encode())


def test_split_fields_of_leaf_are_ignored():
    file = json.loads(encode_bytes(FULL_MODEL))
    file["nodes"][2] |= {key: file["nodes"][1][key] for key in ("surrogates", "fallback")}
    loaded = decode_model(json.dumps(file).encode(), "m.json")
    assert to_comparable(loaded) == to_comparable(FULL_MODEL)


EDGE_VALUES = [
    *[None, True, 0, 1, 2, -1, 0.5, -0.5, 5e-324, 1.7e308, -1.7e308, 2**63, 10**30, [], {}, [0]],
    *["", "a", "age", "plan", "no", "stop", "share", "date", "<", "0001-01-01", "9999-12-31", "\0"],
]


def iter_json_paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from iter_json_paths(value[key], (*path, key))


def iter_mutants(model, rng, attempt_count):
    """Yield the models that still load after one value of the file is replaced."""
    data = encode_bytes(model)
    paths = list(iter_json_paths(json.loads(data)))
    for _ in range(attempt_count):
        mutated = encode_with_value(json.loads(data), rng.choice(paths), rng.choice(EDGE_VALUES))
        try:
            yield decode_model(mutated, "m.json")
        except DataError as error:
            assert str(error).isprintable()


@settings(max_examples=30)
@given(st.just(FULL_MODEL) | draw_random_model(), st.integers())
def test_loadable_mutant_exports_in_every_format(model, seed):
    for mutant in iter_mutants(model, Random(seed), 60):
        assert to_comparable(round_trip(mutant)) == to_comparable(mutant)
        for output_format in ("text", "rules", "dot", "sql"):
            assert export_model(mutant, output_format, explain=True).endswith("\n")
        compile(export_model(mutant, "python"), "tree.py", "exec")
