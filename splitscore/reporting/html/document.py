"""Assemble the sections, styles and script into a page with a Content-Security-Policy."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from importlib.resources import files

from splitscore._version import __version__
from splitscore.diagnostics import Diagnostic, format_keyword
from splitscore.ranking.result import Ranking, TargetProfile
from splitscore.reporting.html import markup
from splitscore.reporting.html.evaluation import render_evaluation
from splitscore.reporting.html.findings import render_findings
from splitscore.reporting.html.markup import escape_attribute, escape_text
from splitscore.reporting.html.ranking import render_flags, render_ranking
from splitscore.reporting.html.rules import render_rules
from splitscore.reporting.html.target_profiles import render_profiles
from splitscore.reporting.html.tree_diagram import TreeDiagram
from splitscore.reporting.tree import performance, summary
from splitscore.trees.model import Model

MAX_PAGE_NODES = 15_000
MAX_FRAGMENT_NODES = 1_000


def render_page(
    ranking: Ranking, model: Model, profiles: Sequence[TargetProfile], is_weighted: bool
) -> str:
    diagram = TreeDiagram(model, MAX_PAGE_NODES, has_links=True)
    sections = {
        "Findings": render_findings(ranking, profiles, model),
        "Rules": render_rules(diagram),
        "Ranking": render_ranking(ranking),
        "Flags": render_flags(ranking),
        "Profiles": render_profiles(ranking, profiles, is_weighted),
        "Tree": _render_tree_section(model, diagram),
        "Evaluation": render_evaluation(model),
    }
    sections = {title: body for title, body in sections.items() if body}
    style, script = _read_asset("tree.css") + _read_asset("page.css"), _read_asset("page.js")
    return _read_asset("page.html").format(
        style=style,
        style_hash=_compute_csp_hash(style),
        script=script,
        script_hash=_compute_csp_hash(script),
        target=escape_text(model.target.name),
        title=escape_attribute(f"What explains {model.target.name}? ({model.training.source})"),
        description=markup.render_paragraphs(summary.describe_training_data(model, None)),
        links="".join(f'<a href="#{title.lower()}">{title}</a>' for title in sections),
        sections="\n".join(
            f'<section id="{title.lower()}"><h2>{title}</h2>\n{body}</section>'
            for title, body in sections.items()
        ),
        version=__version__,
    )


def find_identifier_disclosures(
    identifiers: Iterable[str], model: Model, profiles: Sequence[TargetProfile] = ()
) -> list[Diagnostic]:
    """Return a warning for each identifier column whose values appear on the page."""
    reasons = {profile.column.name: "The target differs by" for profile in profiles}
    reasons |= {
        node.column: "The tree splits on" for node in model.nodes if node.split and node.column
    }
    return [
        Diagnostic(
            "identifier-disclosed",
            t"{reasons[name]} the identifier column {name!r}, so the page shows its values.",
        )
        for name in identifiers
        if name in reasons
    ]


def render_tree_fragment(model: Model) -> str:
    """Render the tree for a notebook, with scoped styles and without a script or element IDs."""
    warnings = summary.list_warnings(model, format_keyword)
    title = " ".join(performance.describe_baseline_comparison(model))
    notes = performance.describe_performance(model) + summary.list_size_hints(model, format_keyword)
    return (
        f'<div class="splitscore"><style>{_read_asset("tree.css")}</style>'
        f"<p><b>{escape_text(summary.describe_tree_size(model))}.</b> {escape_text(title)}</p>"
        f"{markup.render_warnings(warnings)}"
        f"{TreeDiagram(model, MAX_FRAGMENT_NODES, has_links=False).render_html()}"
        f"{markup.render_note(*notes)}</div>"
    )


def _render_tree_section(model: Model, diagram: TreeDiagram) -> str:
    buttons = (
        '<p class="controls" hidden><button type="button" value="open">Expand all</button> '
        '<button type="button" value="">Collapse all</button></p>'
    )
    return (
        f"<p>{escape_text(summary.describe_tree_size(model))}. To predict a row, start at the "
        "top and follow the matching branches. The statistics are from the training data.</p>"
        f"{buttons * (len(model.nodes) > 1)}{diagram.render_html()}"
        f"{markup.render_note(*summary.list_training_notes(model, None))}"
    )


def _read_asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _compute_csp_hash(source: str) -> str:
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()
