"""Estimators for scikit-learn, which is an optional dependency."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "The estimators need scikit-learn. Run `pip install scikit-learn`, or "
        "`pip install '.[sklearn]'` in splitscore's source directory.",
        name="sklearn",
    )
