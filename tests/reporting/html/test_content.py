"""The content of the HTML report, tested without a browser."""

import re
import shutil
from copy import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splitscore.reporting.html import document
from splitscore.reporting.html import rules as rules_section
from splitscore.reporting.html.document import render_tree_fragment
from splitscore.reporting.html.markup import choose_axis_limit
from splitscore.trees.model import FALLBACK_STOP
from tests.commands import CHURN, HOUSES, TICKETS, WEATHER, get_stdout, run_command
from tests.model_factories import draw_random_model, make_balanced_model
from tests.reporting.html.pages import (
    get_section,
    get_section_text,
    make_noise_table,
    make_page,
    make_page_for_model,
    strip_tags,
)
from tests.tables import draw_random_table, make_dataset

PLANS = {
    "plan": ["basic"] * 100 + ["plus"] * 100 + ["trial"] * 5,
    "y": ["yes"] * 60 + ["no"] * 40 + ["yes"] * 10 + ["no"] * 90 + ["yes"] * 5,
}


def test_report_command_writes_same_bytes_to_file_and_stdout(tmp_path):
    assert get_stdout("report", TICKETS, "-o", tmp_path / "page.html", PYTHONHASHSEED="1") == ""
    piped = get_stdout("report", TICKETS, "-o", "-", "--threads", 1, PYTHONHASHSEED="2")
    assert (tmp_path / "page.html").read_text("utf-8") == piped
    assert "What explains escalated?" in strip_tags(piped)


def test_report_command_rejects_input_as_output(tmp_path):
    input_path = shutil.copy(TICKETS, tmp_path)
    assert run_command("report", input_path, "-o", input_path).returncode == 2
    assert Path(input_path).read_bytes() == Path(TICKETS).read_bytes()


def test_page_omits_directories_and_identifier_values(tmp_path):
    directory = tmp_path / "confidential"
    directory.mkdir()
    lines = [f"{770001 + i},{'ab'[i % 2]},{'xy'[i % 2 and i % 7 > 0]}" for i in range(80)]
    for name in ("train.csv", "test.csv"):
        (directory / name).write_text("\n".join(["customer_id,plan,y", *lines]))
    markup = get_stdout(
        "report", directory / "train.csv", "--test", directory / "test.csv", "-o", "-"
    )
    assert "train.csv" in markup and "test.csv" in markup
    assert "customer_id identifier" in get_section_text(markup, "flags")
    assert not re.search(r"confidential|770,?0\d\d", markup)


def test_findings_compare_only_large_bins():
    markup = make_page(PLANS)
    findings = get_section_text(markup, "findings")
    assert "y is yes in 60% of the rows where plan is basic, and 10% where it is plus" in findings
    assert "The tree beats guessing." in findings
    profiles = get_section_text(markup, "profiles")
    assert re.search(r"basic 60% 50% to 69% \d+% 100 plus 10% 6% to 17% .* 5†", profiles)


def test_profiles_show_positive_class_and_extreme_category():
    sites = [f"site_{i:02}" for i in range(1, 30) for _ in range(100)] + ["site_00"] * 50
    table = {"site": sites, "y": ["yes", "no", "no", "no", "no"] * 580 + ["yes"] * 40 + ["no"] * 10}
    assert "site_00 80% 67% to 89% 98% 50" in get_section_text(make_page(table), "profiles")
    markup = make_page(table, positive="no")
    assert "site_00 20% 11% to 33% 98% 50" in get_section_text(markup, "profiles")
    assert "20% where it is site_00" in get_section_text(markup, "findings")


def test_profile_bars_are_proportional_from_zero():
    bars = re.findall(
        r'<rect class="\w+" x="(.*?)" width="(.*?)"', get_section(make_page(PLANS), "profiles")
    )
    assert bars == [("0.0%", "60.0%"), ("0.0%", "10.0%"), ("0.0%", "100.0%")]


def test_small_sample_mark_uses_row_count_under_relative_weights():
    markup = make_page(make_dataset(PLANS, weights=np.full(205, 0.01)))
    assert re.search(r"% 1 plus .*% 1 trial .*% 0.1†", get_section_text(markup, "profiles"))


def test_findings_report_no_signal_for_noise():
    markup = make_page(make_noise_table(8, 200))
    findings = get_section_text(markup, "findings")
    assert "No clear predictor" in findings and "does not beat guessing" in findings
    assert re.search(r"not statistically significant \(8 columns tested\) 1 x", strip_tags(markup))
    assert "vs." not in findings
    assert get_section(markup, "profiles").count("not significant") == 2


def test_leak_is_reported_once_and_is_not_top_column():
    refund = ["paid" if label == "yes" else "none" for label in PLANS["y"]]
    findings = get_section_text(make_page(PLANS | {"refund": refund}), "findings")
    assert findings.count("looks like a leak") == 1
    assert "Strongest predictor plan" in findings
    assert "which uses a suspected leak" in findings


def test_findings_omit_accuracy_without_evaluation():
    findings = get_section_text(make_page(PLANS, folds=0), "findings")
    assert "Not evaluated" in findings and "accuracy" not in findings


def test_close_means_get_enough_digits_to_differ():
    table = {"x": ["a", "b"] * 40, "y": [5000.1, 5000.3, 5000.12, 5000.32] * 20}
    assert "5,000.31 vs. 5,000.11" in get_section_text(make_page(table), "findings")


def test_confusion_table_lists_top_errors_for_many_classes():
    table = {"x": [f"v{i % 25}" for i in range(250)], "y": [f"c{i % 25}" for i in range(250)]}
    assert "Most confused with" in get_section(make_page(table, algo="id3"), "evaluation")


def test_truncated_tree_reports_omitted_nodes_and_rules(monkeypatch):
    monkeypatch.setattr(document, "MAX_PAGE_NODES", 21)
    monkeypatch.setattr(rules_section, "MAX_RULES", 10)
    markup = make_page_for_model(make_balanced_model(6, FALLBACK_STOP))
    assert "The largest 21 of 127 nodes are drawn" in markup
    assert "These are 10 of 64 rules" in markup
    assert {*re.findall(r'href="#(\w+)"', markup)} <= {*re.findall(r' id="(\w+)"', markup)}


@pytest.mark.parametrize("path", [CHURN, HOUSES, WEATHER])
def test_every_link_has_unique_target(path):
    markup = make_page(path)
    ids = re.findall(r' id="(\w+)"', markup)
    assert len(ids) == len({*ids})
    assert {link[1:] for link in re.findall(r'<a href="(.*?)"', markup)} <= {*ids}


@settings(max_examples=25)
@given(draw_random_table() | draw_random_table(regression=True))
def test_bars_stay_within_axes(table):
    markup = make_page(table)
    assert not re.search(r"\b(nan|inf|None)\b", strip_tags(markup[markup.index("<body") :]))
    for start, width in re.findall(r'<rect [^>]*x="(.*?)%" width="(.*?)%"', markup):
        assert 0 <= float(start) <= float(start) + float(width) <= 100.11


@given(draw_random_model())
def test_fragment_has_every_node_and_only_scoped_styles(model):
    fragment = render_tree_fragment(
        replace(model, training=replace(model.training, source="a/b.csv"))
    )
    numbers = re.findall(r"<small>#(\d+)</small>", fragment)
    assert sorted(map(int, numbers)) == [*range(1, len(model.nodes) + 1)]
    assert not re.search(r"<script|<a | id=|\x00|\x1b", fragment)
    style = re.sub(r"/\*.*?\*/|\(.*?\)", "", re.search("<style>(.*)</style>", fragment, re.S)[1])
    for selectors in re.findall(r"([^{}]+)\{", style):
        assert all(".splitscore" in s or "@container" in s for s in selectors.split(","))


@given(st.floats(1e-200, 1e200))
def test_axis_limit_is_at_most_twice_the_maximum(value):
    assert value <= choose_axis_limit(value) <= 2 * value


def test_findings_open_with_extreme_segments():
    findings = get_section_text(make_page(PLANS, algo="id3"), "findings")
    assert "Highest rate of y = yes 60% 1.64× the overall 37% plan = basic 100 rows" in findings
    assert "Lowest rate of y = yes 10% 0.27× the overall 37% plan = plus 100 rows" in findings


def test_page_names_no_option():
    refund = ["paid" if label == "yes" else "none" for label in PLANS["y"]]
    table = PLANS | {"refund": refund, "customer_id": [f"C{7000 + i}" for i in range(205)]}
    for markup in (make_page(table), make_page(CHURN, algo="cart", max_leaves=3)):
        text = strip_tags(markup[markup.index("<body") : markup.index("<script")])
        assert not re.search(r"--[a-z]|\w=|splitscore tree", text)


def test_constant_column_is_not_counted_as_tested():
    text = strip_tags(make_page(make_noise_table(3, 60) | {"x0": ["same"] * 60}))
    assert "(2 columns tested)" in text and text.count("0 of 2 columns") == 1


def test_charts_have_tables_and_long_rules_are_whole():
    towns = [f"a town with a long name, number {i}" for i in range(20)]
    markup = make_page({"town": towns * 30, "y": ["no", "yes"] * 300}, algo="cart")
    assert all(town in get_section_text(markup, "rules") for town in towns)
    evaluation = get_section_text(markup, "evaluation")
    assert "Top rows Share found Lift 10% 20% 2.00×" in evaluation
    assert "Calibration as a table" in evaluation


def test_ranking_names_winning_date_part(tmp_path):
    days = np.arange("2022-01-01", "2024-01-01", dtype="datetime64[D]")
    labels = np.where(np.is_busday(days), "no", "yes")
    pd.DataFrame({"opened": days, "y": labels}).to_csv(path := tmp_path / "days.csv", index=False)
    markup = make_page(str(path))
    assert "opened by weekday" in get_section_text(markup, "ranking")
