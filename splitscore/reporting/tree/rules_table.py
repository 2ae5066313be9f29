"""The terminal view of `--format rules`: one line for each leaf."""

from collections.abc import Iterator, Sequence

from splitscore import formatting
from splitscore.reporting.terminal import Terminal, get_display_width, wrap_text
from splitscore.trees.model import FALLBACK_FRACTIONAL, Model, SubsetSplit
from splitscore.trees.rules.conditions import format_prediction
from splitscore.trees.rules.leaf_rules import Rule, extract_rules
from splitscore.trees.rules.segments import get_overall_mean


def render_rules_table(model: Model, terminal: Terminal) -> str:
    rules = extract_rules(model)
    header = ["node", "predicts", "rows", "coverage"]
    header += ["confidence", "lift"] if model.classes else ["spread"]
    table = [header, *(_format_rule_fields(rule)[: len(header)] for rule in rules)]
    if len(model.classes) == 2:
        _show_positive_rate(model, rules, table)
    # `Terminal.format_table` would pad every line to the longest rule, and is slower.
    numbers, labels, *stats = zip(*table, strict=True)
    label_width = max(map(get_display_width, set(labels)))
    padded = {
        label: label + " " * (label_width - get_display_width(label)) for label in set(labels)
    }
    number_format, *stat_formats = (f"%{max(map(len, column))}s" for column in (numbers, *stats))
    line_format = "  ".join([number_format, "%s", *stat_formats, "%s"])
    conditions = ["when", *(rule.text for rule in rules)]
    rows = zip(numbers, map(padded.get, labels), *stats, conditions, strict=True)
    lines = [line_format % row for row in rows]
    if terminal.width:  # wrap long conditions with a hanging indent
        indent = get_display_width(lines[0]) - len("when")
        for index, text in enumerate(conditions):
            stats_text = lines[index].removesuffix(text)
            if terminal.width - indent >= 30:
                wrapped = wrap_text(text, terminal.width - indent)
                lines[index] = stats_text + ("\n" + " " * indent).join(wrapped)
            else:
                wrapped = wrap_text(text, terminal.width - 6) if index else []
                lines[index] = "\n      ".join([stats_text.rstrip(), *wrapped])
    target = formatting.escape_control_characters(model.target.name)
    title = f"{formatting.format_quantity(len(rules), 'rule')} for {target}"
    notes = [line for note in _iter_notes(model, rules) for line in terminal.wrap_paragraph(note)]
    lines[0] = terminal.apply_style(lines[0], "dim")
    return terminal.join_lines([terminal.apply_style(title, "bold"), "", *lines, "", *notes])


def _format_rule_fields(rule: Rule) -> list[str]:
    fields = [
        str(rule.node),
        format_prediction(rule.prediction),
        formatting.format_count(rule.rows),
    ]
    fields.append(formatting.format_percent(rule.coverage))
    if rule.spread is not None:
        return [*fields, formatting.format_float(rule.spread, 3)]
    confidence = "-" if rule.confidence is None else formatting.format_percent(rule.confidence)
    return [*fields, confidence, "-" if rule.lift is None else f"{rule.lift:.2f}"]


def _show_positive_rate(model: Model, rules: Sequence[Rule], table: list[list[str]]) -> None:
    """Replace the lift of the predicted class in `table` by the positive class's rate and lift."""
    positive, overall = model.positive_class or "", get_overall_mean(model)
    table[0][-1:] = ["rate", "lift"]
    for rule, fields in zip(rules, table[1:], strict=True):
        fields[-1:] = ["-", "-"]
        if rule.confidence is not None:
            rate = rule.confidence if rule.prediction == positive else 1 - rule.confidence
            fields[-2:] = formatting.format_percent(rate), f"{rate / (overall or 1):.2f}"


def _iter_notes(model: Model, rules: Sequence[Rule]) -> Iterator[str]:
    definitions = (
        "Confidence is the percentage of a rule's rows in the predicted class. Lift is confidence "
        "divided by that class's overall rate."
        if model.classes
        else "A rule predicts the mean of its rows, and spread is their standard deviation."
    )
    if len(model.classes) == 2:
        definitions = formatting.escape_control_characters(
            "Confidence is the percentage of a rule's rows in the predicted class, and rate the "
            f'percentage in "{model.positive_class}". Lift is the rate divided by the overall rate.'
        )
    yield f"These statistics are from the training data, so they are optimistic. {definitions}"
    if model.class_weights or model.class_costs:
        yield "The classes have different costs, so a rule may predict a class that few rows have."
    if not all(rule.rows for rule in rules):
        yield "A rule with no rows uses the prediction of its parent node."
    internal_nodes = [node for node in model.nodes if node.split]
    if any(node.fallback == FALLBACK_FRACTIONAL for node in internal_nodes):
        yield (
            "A row with a missing value counts fractionally under each rule that it could satisfy, "
            "and gets the weighted average of their predictions."
        )
    elif any(node.surrogates or isinstance(node.split, SubsetSplit) for node in internal_nodes):
        yield (
            "A rule names only categories that its training rows had. A row that fits no rule "
            "still reaches a leaf: by the tree's splits, a surrogate split (a similar split on "
            "another column), or the branch for missing values."
        )
    if internal_nodes:
        yield "For the rule behind one row's prediction: splitscore predict --explain"
    for warning in model.training.warnings:
        yield f"Warning: {formatting.escape_control_characters(warning)}"
