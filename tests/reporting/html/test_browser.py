"""The HTML report in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from splitscore.formatting import escape_control_characters
from splitscore.reporting.html.document import render_tree_fragment
from splitscore.trees.model import FALLBACK_STOP
from tests.commands import CHURN, HOUSES
from tests.model_factories import make_balanced_model, make_chain_model
from tests.reporting.html.pages import make_noise_table, make_page, make_page_for_model

INJECTION_STRINGS = [
    "</script><script>document.title=1</script>",
    "\"'><u>x</u>{style}",
    "a\u202eb\0&lt;",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def open_page(browser, tmp_path):
    """Open markup from a file. A network request, script error or CSP violation fails the test."""
    path, errors, pages = tmp_path / "page.html", [], []

    def load_markup(markup, **settings):
        path.write_text(markup, "utf-8")
        page = browser.new_page(offline=True, **settings)
        pages.append(page)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or errors.append(request))
        page.goto(path.as_uri())
        return page

    yield load_markup
    for page in pages:
        page.close()
    assert not errors


@pytest.fixture(scope="module")
def churn_markup():
    return make_page(CHURN)


def count_visible(page, selector):
    return page.eval_on_selector_all(selector, "all => all.filter(e => e.checkVisibility()).length")


def test_tree_collapses_by_keyboard(open_page, churn_markup):
    page = open_page(churn_markup)
    node_count = page.locator(".node").count()
    assert count_visible(page, ".node") == node_count > 1
    page.get_by_role("button", name="Collapse all", exact=True).press("Enter")
    assert count_visible(page, ".node") == 3
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "n1"
    assert page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "3px"
    page.keyboard.press("Space")
    assert count_visible(page, ".node") == 1
    page.get_by_role("button", name="Expand all").press("Enter")
    assert count_visible(page, ".node") == node_count


def test_rule_link_focuses_its_leaf(open_page, churn_markup):
    page = open_page(churn_markup)
    page.get_by_role("button", name="Collapse all", exact=True).click()
    page.locator("#rules a").first.press("Enter")
    assert count_visible(page, ".leaf:target:focus") == 1


def test_page_works_without_javascript(open_page, churn_markup):
    page = open_page(churn_markup, java_script_enabled=False)
    titles = ["Findings", "Rules", "Ranking", "Flags", "Profiles", "Tree", "Evaluation"]
    assert page.get_by_role("heading", level=2).all_inner_texts() == titles
    assert not page.locator("button").first.is_visible()
    assert page.locator("#n2").is_visible()
    page.locator("#n1").click()
    assert not page.locator("#n2").is_visible()


def test_user_text_is_escaped(open_page):
    categories = INJECTION_STRINGS * 40
    table = {
        name: categories[i:] + INJECTION_STRINGS[:i] for i, name in enumerate(INJECTION_STRINGS)
    }
    page = open_page(make_page(table | {"y": categories[:90] + categories[1:31]}, algo="id3"))
    assert page.title().startswith("What explains")
    assert (page.locator("script").count(), page.locator("u").count()) == (1, 0)
    for name in ("ranking", "profiles", "tree", "rules", "evaluation"):
        text = page.locator(f"#{name}").text_content()
        assert all(escape_control_characters(value) in text for value in INJECTION_STRINGS), name


def test_content_security_policy_blocks_injected_script(browser, churn_markup):
    page = browser.new_page(offline=True)
    page.set_content(
        churn_markup.replace("<main>", "<main><script>document.title = 'ran'</script>")
    )
    assert page.title().startswith("What explains")
    page.close()


@pytest.mark.parametrize("path", [CHURN, HOUSES])
def test_page_fits_phone_width(open_page, path):
    page = open_page(make_page(path), viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_printing_expands_details_then_restores_them(open_page):
    page = open_page(make_page(make_noise_table(30, 60)))
    page.evaluate("addEventListener('beforeprint', () => window.printed = document.body.innerText)")
    collapsed_text = page.inner_text("body")
    assert page.pdf().startswith(b"%PDF")
    assert all(f"x{i}" in page.evaluate("printed") for i in range(30))
    assert page.inner_text("body") == collapsed_text != page.evaluate("printed")


def test_wide_ranking_starts_collapsed_and_lists_every_column(open_page):
    page = open_page(make_page(make_noise_table(1100, 20), folds=0))
    assert count_visible(page, ".ranking tbody th") == 20
    assert page.locator(".ranking tbody th").count() == 1100


@pytest.mark.parametrize(
    "model",
    [make_chain_model(3000, FALLBACK_STOP), make_balanced_model(12, FALLBACK_STOP)],
    ids=["deep", "balanced"],
)
def test_large_tree_starts_collapsed_and_links_to_last_leaf(open_page, model):
    page = open_page(make_page_for_model(model))
    assert page.evaluate("document.querySelectorAll('.leaf').length") == model.leaf_count
    assert count_visible(page, ".node") < 60
    page.evaluate(f"document.querySelector('#rules a[href=\"#n{len(model.nodes)}\"]').click()")
    assert page.evaluate("document.querySelector(':target').checkVisibility()")
    assert page.evaluate("location.hash") == f"#n{len(model.nodes)}"


def test_fragment_does_not_style_host_page(open_page):
    host = '<meta charset="utf-8"><p class="note node">host</p>'
    page = open_page(host + render_tree_fragment(make_balanced_model(2, FALLBACK_STOP)))
    assert page.evaluate("getComputedStyle(document.querySelector('p')).display") == "block"
    page.locator("summary").first.click()
    assert count_visible(page, ".splitscore .node") == 1


def test_search_filters_rules_and_marks_nodes(open_page, churn_markup):
    page = open_page(churn_markup)
    rules = page.locator(".rules tbody th").all_inner_texts()
    page.get_by_role("searchbox").fill("TENURE")
    assert 0 < count_visible(page, ".rules tbody th") == sum("tenure" in r for r in rules)
    assert count_visible(page, ".ranking tbody th") == 1
    assert count_visible(page, ".node.match") >= 2
    page.get_by_role("searchbox").fill("no such column")
    assert page.get_by_role("status").inner_text().startswith("0 matches")
    page.get_by_role("searchbox").fill("")
    assert count_visible(page, ".rules tbody th") == len(rules)
    assert count_visible(page, "section") == 7


def test_theme_follows_system_and_button_and_prints_light(open_page, churn_markup):
    page = open_page(churn_markup, color_scheme="dark")
    script = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(script) == "rgb(16, 22, 28)"
    page.emulate_media(media="print")
    assert page.evaluate(script) == "rgb(255, 255, 255)"
    page.emulate_media(media="screen")
    page.get_by_role("button", name="Dark theme").click()
    assert page.evaluate(script) == "rgb(255, 255, 255)"


def test_first_phone_screen_has_conclusion_and_highest_segment(open_page, churn_markup):
    page = open_page(churn_markup, viewport={"width": 360, "height": 700})
    for selector in (".verdict", ".segment .clause"):
        box = page.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] < 700
    assert page.eval_on_selector("#rules .scroll", "e => e.scrollWidth <= e.clientWidth")


def test_right_to_left_names_keep_the_order_of_a_rule(open_page):
    cities = ["חיפה", "תל אביב", "منطقة 2", "דן"] * 30
    page = open_page(make_page({"עיר (מגורים)": cities, "y": ["a", "a", "b", "b"] * 30}))
    names = page.locator(".rules .clause").last.locator("bdi")
    assert names.all_inner_texts() == ["עיר (מגורים)", "חיפה", "תל אביב"]
    offsets = [name.bounding_box()["x"] for name in names.all()]
    assert offsets == sorted(offsets)


def test_every_rule_prints_without_javascript(open_page):
    model = make_balanced_model(6, FALLBACK_STOP)
    page = open_page(make_page_for_model(model), java_script_enabled=False)
    page.emulate_media(media="print")
    assert count_visible(page, ".rules tbody th") == 64
