import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from splitscore.data.schema import ColumnSchema
from splitscore.formatting import escape_control_characters
from splitscore.trees.model import MultiwaySplit, SubsetSplit, ThresholdSplit
from splitscore.trees.rules.conditions import format_membership
from tests.export.engines import export_model
from tests.model_factories import SPECIAL_STRINGS, make_class_node, make_model, make_node

requires_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def render_labels(model):
    source = export_model(model, "dot").encode()
    result = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True)
    assert not result.stderr
    elements = ElementTree.fromstring(result.stdout).findall(".//{*}text")
    return [element.text.replace("\xa0", " ").strip() for element in elements]


def test_dot_labels_nodes_and_edges():
    root = make_node(4, 6, "age", ThresholdSplit("<", 2.5), [2, 1])
    model = make_model([root, make_node(1, 5), make_node(3, 1)], ColumnSchema("age", "numeric"))
    source = export_model(model, "dot")
    assert r'2 [label="no\n75% of 4 rows\nnode 2"' in source
    assert '1 -> 2 [label=" age < 2.5 "]' in source


@requires_graphviz
def test_dot_renders_special_characters_literally():
    classes, name = SPECIAL_STRINGS, '\\G"'
    leaves = [make_class_node(label, [label == c for c in classes]) for label in classes]
    children = range(1, len(classes) + 1)
    root = make_class_node(classes[0], [1] * len(classes), name, MultiwaySplit(classes), children)
    schema = ColumnSchema(name, "categorical", [*classes, "unused"])
    labels = render_labels(make_model([root, *leaves], schema, classes=classes))
    assert set(map(escape_control_characters, classes)) <= set(labels)
    assert {format_membership(name, [category]) for category in classes} <= set(labels)
    assert "Not drawn: 1 leaf with no rows" in labels


@requires_graphviz
def test_dot_truncates_long_category_list():
    categories = [f"category {i}" for i in range(5000)]
    root = make_node(1, 1, "x", SubsetSplit(categories[1:], categories[:1]), [1, 2])
    schema = ColumnSchema("x", "categorical", categories)
    labels = render_labels(make_model([root, make_node(1, 0), make_node(0, 1)], schema))
    assert len(labels) < 20 and any(label.endswith("…") for label in labels)
