"""Models for tests: random ones with every split type and fallback, and ones of extreme shape."""

from datetime import datetime, timedelta
from random import Random

from hypothesis import strategies as st

from splitscore.data.schema import MICROSECONDS_PER_DAY, ColumnSchema, ParseOptions
from splitscore.trees.model import (
    FALLBACK_FRACTIONAL,
    FALLBACK_STOP,
    BinnedSplit,
    Model,
    MultiwaySplit,
    Node,
    SubsetSplit,
    SurrogateSplit,
    ThresholdSplit,
    TrainingSummary,
)

SPECIAL_STRINGS = [
    *["it's", 'say "hi"', "a\nb", "a\r\nb", "nul\0", "back\\", "\\N", "-- x", "/* x", "*/", "'''"],
    *['"""', "select", "prediction", "row", "{0}", "%s", "a, b", "é", "日本", "\x1b[31m", "&lt;"],
    *["<b>", "\u2028", "?", "$1", "; drop table data", "node", "rowid"],
]
NUMBERS = [-1e300, -2.5, 0.0, 1e-300, 1e-7, 0.1, 0.1 + 0.2, 1 / 3, 1.0, 7.0, 2.0**53, 1e22]
DATES = [
    days * MICROSECONDS_PER_DAY + microseconds
    for days, microseconds in [
        (-300.0, 0),
        (0.0, 0),
        (18e3, 0),
        (18_000.5, 0),
        (18_001.0, 1e6),
        (19e3, 1),
    ]
]


def to_datetime(microseconds):
    return datetime(1970, 1, 1) + timedelta(microseconds=microseconds)


def make_model(nodes, *columns, classes=("no", "yes"), algo="cart", **fields):
    target = ColumnSchema("y", "categorical" if classes else "numeric", classes)
    training = TrainingSummary("table.csv", round(nodes[0].weight), len(columns))
    return Model(algo, target, {c.name: c for c in columns}, nodes, training, **fields)


def make_class_node(
    prediction, counts, column="", split=None, children=(), fallback=FALLBACK_STOP, **fields
):
    counts = list(map(float, counts))
    fields |= {"column": column, "split": split, "children": children, "fallback": fallback}
    weight, risk = sum(counts), sum(counts) - max(counts)
    return Node(weight=weight, prediction=prediction, class_counts=counts, risk=risk, **fields)


def make_node(no_count, yes_count, *args, **fields):
    """Return a node for the classes `no` and `yes`; the other arguments are `make_class_node`'s."""
    prediction = "yes" if yes_count > no_count else "no"
    return make_class_node(prediction, [no_count, yes_count], *args, **fields)


def make_threshold_split(operator, threshold):
    return ThresholdSplit(operator, float(threshold))


def make_chain_model(depth, fallback):
    """Return a tree in which each split separates one more integer value of x from the rest."""
    nodes = []
    for x in range(depth):
        row_count, odd_count = depth + 1 - x, (depth + 1) // 2 - x // 2
        split, children = make_threshold_split("<=", x), [2 * x + 1, 2 * x + 2]
        nodes.append(make_node(row_count - odd_count, odd_count, "x", split, children, fallback))
        nodes.append(make_node(1 - x % 2, x % 2))
    nodes.append(make_node(1 - depth % 2, depth % 2))
    return make_model(nodes, ColumnSchema("x", "numeric"))


def make_balanced_model(depth, fallback):
    """Return a tree with a leaf for each integer x below 2**depth. Odd values are `yes`."""
    nodes = []
    for level in range(depth):
        half = 2 ** (depth - level - 1)
        for i in range(2**level):
            split = make_threshold_split("<", (2 * i + 1) * half)
            children = [2 * len(nodes) + 1, 2 * len(nodes) + 2]
            nodes.append(make_node(half, half, "x", split, children, fallback))
    nodes += [make_node(1 - x % 2, x % 2) for x in range(2**depth)]
    return make_model(nodes, ColumnSchema("x", "numeric"))


@st.composite
def draw_random_model(draw):
    rng = Random(draw(st.integers(0, 2**32)))
    algo = rng.choice(["id3", "c45", "cart"])
    class_count = rng.choice([0, 2, 3] if algo == "cart" else [2, 3])
    classes = sorted(rng.sample(SPECIAL_STRINGS, class_count))
    # An SQL identifier cannot contain a NUL.
    names = rng.sample([text for text in SPECIAL_STRINGS if "\0" not in text], 4)
    columns = [_make_random_column(rng, name) for name in names]
    nodes = []
    _append_random_subtree(rng, algo, classes, columns, nodes, rng.randint(0, 5))
    return make_model(nodes, *columns, classes=classes, algo=algo)


def _make_random_column(rng, name):
    column_type = rng.choice(["categorical", "categorical", "numeric", "date"])
    if column_type != "categorical":
        return ColumnSchema(name, column_type, has_missing=True)
    categories = sorted(rng.sample(SPECIAL_STRINGS, rng.randint(2, 5)))
    options = ParseOptions(match_mode="exact")
    return ColumnSchema(name, column_type, categories, options, has_missing=True)


def _append_random_subtree(rng, algo, classes, columns, nodes, depth):
    node = Node(weight=0.0, prediction="", risk=0.0)
    nodes.append(node)
    if depth and (len(nodes) == 1 or rng.random() < 0.7):
        schema = rng.choice(columns)
        node.column = schema.name
        node.split, branch_count = _make_random_split(rng, algo, schema)
        if algo == "cart":
            node.fallback = rng.choice([FALLBACK_STOP, 0, 1])
            node.surrogates = [
                SurrogateSplit(other.name, _make_random_split(rng, algo, other)[0], 0.8, 0.5)
                for other in columns
                if other is not schema and rng.random() < 0.4
            ]
        elif algo == "c45":
            node.fallback = FALLBACK_FRACTIONAL
        elif node.split.has_missing_branch:
            node.fallback = branch_count - 1
        node.children = []
        for branch in range(branch_count):
            node.children.append(len(nodes))
            if branch and algo != "cart" and not schema.categories and rng.random() < 0.2:
                nodes.append(make_class_node("", [0] * len(classes)))
            else:
                _append_random_subtree(rng, algo, classes, columns, nodes, depth - 1)
    children = [nodes[child] for child in node.children]
    counts = [sum(c) for c in zip(*(child.class_counts for child in children), strict=True)] or ()
    if not children and classes:
        counts = [rng.choice([0.0, 1.0, 1.0, 2.0, 0.1]) for _ in classes]
        counts[rng.randrange(len(classes))] += 1
    node.class_counts = counts
    node.weight = sum(counts) or sum(c.weight for c in children) or float(rng.randint(1, 9))
    node.prediction = classes[counts.index(max(counts))] if classes else rng.gauss()
    node.risk = node.weight - max(counts) if classes else rng.random()
    for child in children:
        child.prediction = child.prediction if child.weight else node.prediction


def _make_random_split(rng, algo, schema):
    """Return a split and its number of branches."""
    has_missing = algo == "id3" and rng.random() < 0.5
    values = DATES if schema.column_type == "date" else NUMBERS
    if schema.categories:
        categories = rng.sample(schema.categories, rng.randint(2, len(schema.categories)))
        if algo != "cart":
            return MultiwaySplit(sorted(categories), has_missing), len(categories) + has_missing
        left_count = rng.randrange(1, len(categories))
        return SubsetSplit(sorted(categories[:left_count]), sorted(categories[left_count:])), 2
    if algo == "id3":
        edges = sorted(rng.sample(values, rng.randint(0, 3)))
        return BinnedSplit(edges, has_missing), len(edges) + 1 + has_missing
    threshold = rng.choice(values) + (rng.choice([0, 0.5]) if schema.column_type == "date" else 0)
    return make_threshold_split("<=" if algo == "c45" else rng.choice(["<", ">="]), threshold), 2
