"""The Evaluation section: held-out metrics, charts, confusion matrix and feature importance."""

from functools import partial

from splitscore.formatting import format_count, format_float, format_percent
from splitscore.reporting.html import markup
from splitscore.reporting.html.charts import render_charts
from splitscore.reporting.html.markup import escape_text, render_bar, render_row, render_segment
from splitscore.reporting.tree import importance, performance
from splitscore.reporting.tree.summary import list_prediction_notes
from splitscore.trees.model import Evaluation, Model

MAX_MATRIX_CLASSES = 20
VISIBLE_FEATURES = 10


def render_evaluation(model: Model) -> str:
    evaluation = model.evaluation
    first, *others = performance.describe_performance(model)
    items = "".join(f"<li>{escape_text(text)}</li>" for text in others)
    html = markup.render_paragraphs([first]) + (items and f'<ul class="metrics">{items}</ul>')
    if evaluation and len(model.nodes) > 1:
        html += render_charts(model, evaluation)
    if evaluation and not performance.has_unbalanced_classes(model):
        html += _render_baseline_comparison(evaluation)
    if evaluation and evaluation.confusion:
        html += _render_confusion(evaluation)
    return (
        html + markup.render_note(*list_prediction_notes(model, None)) + _render_importance(model)
    )


def _render_baseline_comparison(evaluation: Evaluation) -> str:
    baseline = evaluation.baseline
    if evaluation.accuracy is None:
        title, metric = "RMSE: lower is better", evaluation.rmse or 0
        axis_limit = markup.choose_axis_limit(max(evaluation.interval[1], baseline))
        axis, format_metric = markup.render_axis("0", format_float(axis_limit)), format_float
    else:
        title, metric, axis_limit = "Accuracy", evaluation.accuracy, 1
        axis, format_metric = markup.render_axis("0%", "100%"), partial(format_percent, decimals=1)
    low, high = (bound / axis_limit for bound in evaluation.interval)
    error_bar = f'<line class="interval" x1="{low:.1%}" x2="{high:.1%}" y1="50%" y2="50%"/>'
    tree_bar = render_bar(render_segment(0, metric / axis_limit, "light"), error_bar)
    baseline_bar = render_bar(render_segment(0, baseline / axis_limit, "neutral"))
    rows = [
        render_row("Tree", tree_bar, format_metric(metric)),
        render_row("Baseline", baseline_bar, format_metric(baseline)),
    ]
    table = markup.render_table("comparison", title, [title, axis, "Result"], rows, len(rows))
    return table + markup.render_note("The thick line is the 95% confidence interval.")


def _render_confusion(evaluation: Evaluation) -> str:
    """Render the confusion matrix, or each class's most frequent error if it is too wide."""
    names = [escape_text(name, 60) for name in evaluation.classes]
    totals, rows = [*map(sum, evaluation.confusion)], []
    is_matrix, order = len(names) <= MAX_MATRIX_CLASSES, range(len(names))
    for k in order if is_matrix else sorted(order, key=lambda k: -totals[k]):
        counts = evaluation.confusion[k]
        if is_matrix:
            cells = [_render_heatmap_cell(n, totals[k], j == k) for j, n in enumerate(counts)]
        else:
            j = performance.find_most_confused_class(counts, k)
            cells = [f"<bdi>{names[j]}</bdi> ({format_count(counts[j])})" if counts[j] else "-"]
        metrics = map(format_percent, (evaluation.recall[k], evaluation.precision[k]))
        rows.append(render_row(names[k], *cells, markup.render_count(totals[k]), *metrics))
    predicted = (
        [f"<span>Predicted {n}</span>" for n in names] if is_matrix else ["Most confused with"]
    )
    headers = ["True class", *predicted, "Rows", "Recall", "Precision"]
    css_class = "confusion dense" if is_matrix and len(names) > 6 else "confusion"
    table = markup.render_table(css_class, "Classes", headers, rows, MAX_MATRIX_CLASSES)
    return (
        "<h3>Confusion matrix</h3>"
        + markup.render_scroll_area("Confusion matrix", table)
        + markup.render_note(
            "Correct predictions are in bold." * is_matrix,
            "Recall is the percentage of a class that the tree finds. Precision is how often a "
            "prediction of that class is correct.",
            markup.SMALL_SAMPLE_NOTE * (min(totals) < markup.SMALL_SAMPLE_ROWS),
        )
    )


def _render_heatmap_cell(count: float, total: float, is_correct: bool) -> str:
    tag, shade = "b" if is_correct else "span", 1 + min(int(4 * count / total), 3) if count else 0
    return f'<{tag} class="shade{shade}">{format_count(count)}</{tag}>'


def _render_importance(model: Model) -> str:
    if not (importances := importance.list_importances(model)):
        return ""
    axis_limit = min(markup.choose_axis_limit(importances[0].splits), 1)
    loss_header, losses = importance.format_permutation_importances(model)
    has_surrogates = any(row.surrogates for row in importances)
    headers = ["Column", markup.render_axis("0%", format_percent(axis_limit)), "Importance"]
    headers += ["As surrogate"] * has_surrogates
    headers += [loss_header[:1].upper() + loss_header[1:]] * bool(losses)
    rows = []
    for name, splits, surrogates in importances:
        cells = [render_bar(render_segment(0, splits / axis_limit, "highlight"))]
        cells += [
            format_percent(splits or None),
            *[format_percent(surrogates or None)] * has_surrogates,
        ]
        cells += [losses.get(name, "-")] * bool(losses)
        rows.append(render_row(escape_text(name), *cells))
    return (
        "<h3>Feature importance</h3>"
        + markup.render_table("importance", "Columns in the tree", headers, rows, VISIBLE_FEATURES)
        + markup.render_note(
            importance.describe_importance(has_surrogates),
            "Unlike the ranking, it measures what a column adds to the others.",
        )
    )
