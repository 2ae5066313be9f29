"""Sentences on a tree's held-out metrics, shared by the text and HTML reports, unescaped."""

from collections.abc import Sequence
from typing import Literal

from splitscore.formatting import (
    format_fixed,
    format_float,
    format_percent,
    format_quantity,
    get_base_name,
)
from splitscore.trees.model import Evaluation, Model

MAX_BALANCED_RATIO = 1.5
"""If the largest class exceeds the smallest by more, accuracy mostly reflects the class mix."""

type Comparison = Literal["better", "worse", "inconclusive"]

_COMPARISON_TEXTS = {
    "better": "beats the baseline",
    "worse": "is worse than the baseline",
    "inconclusive": "cannot be shown to beat the baseline",
}


def compare_with_baseline(evaluation: Evaluation) -> Comparison:
    if evaluation.skill_interval:
        low, high = evaluation.skill_interval
    elif evaluation.skill is not None:
        return "inconclusive"
    else:  # A format 1 model has only the unpaired interval.
        sign = -1 if evaluation.accuracy is None else 1
        low, high = sorted(sign * (bound - evaluation.baseline) for bound in evaluation.interval)
    return "better" if low > 0 else "worse" if high < 0 else "inconclusive"


def has_unbalanced_classes(model: Model) -> bool:
    totals = model.target_totals
    return bool(model.classes) and max(totals) > MAX_BALANCED_RATIO * min(totals)


def get_out_of_time(model: Model) -> Evaluation | None:
    """Return the out-of-time evaluation, unless it repeats the main one."""
    main = model.evaluation
    later = main.out_of_time if main else None
    return None if main and later and later.column == main.column else later


def describe_baseline_comparison(model: Model) -> list[str]:
    """Say whether the tree beats the baseline: on held-out rows, and then on the latest rows."""
    if not (evaluation := model.evaluation) or len(model.nodes) == 1:
        return []
    data = {"test": "the test file", "time": "the latest rows"}.get(evaluation.method)
    results = [(f"On {data or 'held-out data'}", evaluation)]
    if later := get_out_of_time(model):
        results.append((f"On the latest rows by {later.column}", later))
    return [
        f"{subject} it {_COMPARISON_TEXTS[compare_with_baseline(result)]}: "
        f"{_format_main_metrics(model, result)}."
        for subject, result in results
    ]


def describe_performance(model: Model) -> list[str]:
    """Describe the held-out metrics beside the baseline, then the training metric."""
    evaluation = model.evaluation
    training = f"On the training data (optimistic): {_format_training_metric(model)}."
    if evaluation is None:
        return [f"Not evaluated on held-out data. {training}"]
    sentences = [_describe_error(model, evaluation), *_describe_skill(model, evaluation)]
    if has_unbalanced_classes(model):
        sentences.append(sentences.pop(0))
    sentences.insert(0, f"On {describe_evaluation_data(evaluation)}:")
    if later := get_out_of_time(model):
        sentences.append(
            f"Out of time, on {describe_evaluation_data(later)}: "
            f"{_format_main_metrics(model, later)}{_format_skill_interval(later)}."
        )
    return [*sentences, training]


def describe_gains(model: Model) -> str:
    subject = (
        f'all "{model.positive_class}" rows' if model.classes else f"the total {model.target.name}"
    )
    return f"Gains: the held-out rows with the highest predictions, and their share of {subject}"


def _format_main_metrics(model: Model, evaluation: Evaluation) -> str:
    skill = [] if evaluation.skill is None else [f"skill {format_fixed(evaluation.skill, 3)}"]
    auc = [] if evaluation.auc is None else [f"AUC {evaluation.auc:.3f}"]
    if evaluation.accuracy is None:
        rmse, baseline = map(format_float, (evaluation.rmse or 0, evaluation.baseline))
        return ", ".join([f"RMSE {rmse} against {baseline}", *skill])
    accuracy, baseline = (format_percent(x, 1) for x in (evaluation.accuracy, evaluation.baseline))
    accuracies = [f"accuracy {accuracy} against {baseline}"]
    if skill and has_unbalanced_classes(model):
        return ", ".join(skill + (auc or accuracies))
    return ", ".join(accuracies + auc + skill)


def _format_skill_interval(evaluation: Evaluation) -> str:
    bounds = " to ".join(format_fixed(bound, 3) for bound in evaluation.skill_interval or ())
    return bounds and f" (paired 95% interval of skill {bounds})"


def _describe_skill(model: Model, evaluation: Evaluation) -> list[str]:
    sentences = []
    if evaluation.skill is not None:
        interval = _format_skill_interval(evaluation).replace(" of skill", "")
        baseline = "overall rates" if model.classes else "mean"
        sentences.append(
            f"Skill {format_fixed(evaluation.skill, 3)}{interval}: the fraction of squared error "
            f"removed, compared with always predicting the {baseline}."
        )
    if evaluation.auc is not None:
        sentences.append(f"AUC {evaluation.auc:.3f}; random guessing gets 0.5.")
    if evaluation.brier is not None and evaluation.log_loss is not None:
        brier, log_loss = (format_float(x, 3) for x in (evaluation.brier, evaluation.log_loss))
        sentences[-1:] = [" ".join([*sentences[-1:], f"Brier score {brier}, log loss {log_loss}."])]
    return sentences


def _describe_error(model: Model, evaluation: Evaluation) -> str:
    if evaluation.accuracy is None:
        low, high = map(format_float, evaluation.interval)
        r2 = "" if evaluation.r2 is None else f", R² {format_fixed(evaluation.r2, 3)}"
        return (
            f"RMSE {format_float(evaluation.rmse or 0)} (95% interval {low} to {high}); always "
            f"predicting the mean gets {format_float(evaluation.baseline)}. "
            f"MAE {format_float(evaluation.mae or 0)}{r2}."
        )
    low, high = (format_percent(bound, 1) for bound in evaluation.interval)
    majority_class = model.classes[model.target_totals.index(max(model.target_totals))]
    text = (
        f"Accuracy {format_percent(evaluation.accuracy, 1)} (95% interval {low} to {high}); always "
        f'predicting "{majority_class}" gets {format_percent(evaluation.baseline, 1)}.'
    )
    recalls = [recall for recall in evaluation.recall if recall is not None]
    if recalls and (model.class_weights or model.class_costs):
        mean, baseline = (format_percent(total / len(recalls), 1) for total in (sum(recalls), 1))
        text += f" The mean recall of the classes is {mean}; random guessing gets {baseline}."
    return text


def describe_evaluation_data(evaluation: Evaluation) -> str:
    rows = format_quantity(evaluation.rows, "row")
    data, method = {
        "folds": ("held-out data", f"{evaluation.folds}-fold cross-validation"),
        "holdout": ("held-out data", f"20% holdout, {rows}"),
        "test": ("the test file", f"{get_base_name(evaluation.source or '')}, {rows}"),
        "time": ("the latest rows", f"{evaluation.column} from {evaluation.cutoff}, {rows}"),
    }[evaluation.method]
    grouping = f", grouped by {evaluation.grouped_by}" if evaluation.grouped_by else ""
    return f"{data} ({method}{grouping})"


def _format_training_metric(model: Model) -> str:
    root, leaves = model.nodes[0], [node for node in model.nodes if not node.children]
    if not model.classes:
        return f"RMSE {format_float((sum(leaf.risk for leaf in leaves) / root.weight) ** 0.5)}"
    indices, get_counts = {c: k for k, c in enumerate(model.classes)}, model.get_unbalanced_counts
    correct_count = sum(get_counts(leaf)[indices[str(leaf.prediction)]] for leaf in leaves)
    return f"accuracy {format_percent(correct_count / sum(get_counts(root)), 1)}"


def find_most_confused_class(counts: Sequence[float], true_class: int) -> int:
    """Return the most frequent wrong prediction in the confusion matrix row `counts`."""
    return max((k for k in range(len(counts)) if k != true_class), key=counts.__getitem__)
