import pickle
import threading

import pytest

from splitscore.diagnostics import Diagnostic, DiagnosticLog, Option, format_flag, format_keyword
from splitscore.errors import DataError, UsageError


@pytest.mark.parametrize(
    ("option", "flag", "keyword"),
    [
        (Option("max_depth"), "--max-depth", "max_depth="),
        (Option("folds", 0), "--folds 0", "folds=0"),
        (Option("top", 1), "--top 1", "top=1"),
        (Option("decimal", ","), "--decimal ,", "decimal=','"),
        (Option("keep_ids", True), "--keep-ids", "keep_ids=True"),
        (Option("prune", False), "--no-prune", "prune=False"),
        (Option("day_first", False), "--month-first", "day_first=False"),
    ],
)
def test_option_has_syntax_of_each_front_end(option, flag, keyword):
    assert (format_flag(option), format_keyword(option)) == (flag, keyword)


def test_diagnostic_formats_nested_options_but_not_user_text():
    name, row_count, hint = "--top", 1200, t"Give {Option('task', 'regression')}."
    diagnostic = Diagnostic("example", t"{name!r} has {row_count:,} rows. {hint}")
    assert str(diagnostic) == "'--top' has 1,200 rows. Give task='regression'."
    assert diagnostic.format_text(format_flag) == "'--top' has 1,200 rows. Give --task regression."
    assert diagnostic.fields["row_count"] == 1200 and diagnostic.option_names == {"task"}


def test_log_merges_duplicates_and_lists_columns():
    log = DiagnosticLog()
    for name in "abcdef":
        log.add("skipped", t"Skipped a row.")
        log.add_for_column(name, Diagnostic("parsed", t"Parsed {{}} as dates."))
    expected = ["Skipped a row.", "Parsed 'a', 'b', 'c', 'd' and 2 more as dates."]
    assert [str(note) for note in log.to_list()] == expected


@pytest.mark.parametrize("error_type", [DataError, UsageError])
def test_error_pickles_with_unpicklable_field(error_type):
    error = error_type("example", t"{threading.Lock()!s:.9}: give {Option('keep_ids', True)}.")
    restored = pickle.loads(pickle.dumps(error))
    assert (type(restored), restored.diagnostic.code) == (error_type, "example")
    assert restored.args == error.args == ("<unlocked: give keep_ids=True.",)
    assert restored.diagnostic.format_text(format_flag) == "<unlocked: give --keep-ids."
