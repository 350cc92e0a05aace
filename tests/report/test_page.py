"""The report and the notebook's table, as a real browser shows them."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from dido_mine import load
from dido_mine.objectives.classes import Trials
from dido_mine.rules.history import History, Score
from dido_mine.rules.network import OneOf, Rule, Threshold
from dido_mine.rules.printing import definition_words
from handmade import churn_model, loans, model_of, number, text
from random_models import random_model

MARKUP = "</title></pre></svg><img src=x.png><script>document.write(1)</script>{{ 7 * 7 }} AND &lt;"
AS_WORDS = """cell => [...cell.querySelectorAll('.term')].map(term => {
    const options = term.textContent.split(' OR ')
        .map(o => o.replace(/(.*)[*]$/, '($1 or missing)'))
    return options.length > 1 ? `(${options.join(' OR ')})` : options[0]
}).join(' AND ')"""


@pytest.fixture(scope="module")
def tab():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        # The page's own policy would hide a request or a script that it should never have held.
        yield browser.new_page(bypass_csp=True, offline=True)
        browser.close()


@pytest.fixture
def shown(tab, tmp_path):
    """Opens a page with every part unfolded, and checks that it asked for nothing else."""
    file, requests = tmp_path / "page.html", []

    def note(request):
        requests.append(request.url)

    def show(html):
        file.write_text(html, encoding="utf-8-sig")
        tab.goto(file.as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert tab.locator("script, img, iframe").count() == 0
        return tab

    tab.on("request", note)
    yield show
    tab.remove_listener("request", note)
    assert set(requests) == {file.as_uri()}


def many(n_rules, n_outcomes):
    root = Rule((), tuple(Rule((Threshold("x", "<=", float(n)),)) for n in range(n_rules - 1)))
    learned, held_out = np.random.default_rng(0).integers(0, 9, (2, n_rules, n_outcomes))
    return model_of(root, [number("x")], learned + 1, held_out, tuple(range(n_outcomes)))


def deep(depth=24):
    rule = Rule((Threshold("x", ">", float(depth)),))
    for n in reversed(range(1, depth)):
        rule = Rule((Threshold("x", ">", float(n)),), (rule,))
    return model_of(Rule((), (rule,)), [number("x")], [[5, 3]] * (depth + 1))


def with_history(model, **changes):
    return replace(model, history=replace(model.history, **changes))


def marked_up():
    name, counts = MARKUP + "w" * 200, [[1, 9], [90, 3]]
    root = Rule((), (Rule((OneOf(name, (MARKUP,)),)),))
    model = model_of(root, [text(name)], counts, counts, outcomes=("No", name))
    schema = replace(model.schema, target=text(MARKUP), notes=(name,))
    return with_history(replace(model, schema=schema), command=name, population=name)


def explored():
    model = model_of(churn_model().network.root, churn_model().schema.features, [[5, 0]] * 4)
    history = History(20, 0, (), "every rule verified")
    return replace(model, objective=Trials(model.objective.strata), history=history)


MODELS = {
    "two outcomes": churn_model,
    "seven outcomes": lambda: many(12, 7),
    "26 outcomes": lambda: many(40, 26),
    "hundreds of rules": lambda: many(200, 2),
    "no rules": lambda: model_of(Rule(), [number("x")], [[80, 20]], [[20, 0]]),
    "deep, with no holdout": deep,
    "awkward columns": lambda: random_model(5),
    "markup": marked_up,
    "explored": explored,
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_rule_is_shown_and_nothing_overflows(kind, shown):
    model = MODELS[kind]()
    page, n_rules = shown(model.export("html")), model.network.root.n_rules
    numbers = [str(n) for n in range(1, n_rules + 1)]
    assert sorted(page.locator("#rules .badge").all_text_contents(), key=int) == numbers
    assert page.locator("#network .badge").all_text_contents() == (numbers if n_rules > 1 else [])
    assert page.locator("#sql").text_content() == model.export("sql")
    for width in (380, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        boxes = page.locator("html, .scroll, td.words")
        assert boxes.evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth)")


def test_rules_are_ranked_with_their_definitions_and_figures(shown):
    model = churn_model()
    page = shown(model.export("html"))
    assert page.title() == "Which rows have churn = Yes?"
    assert (
        "Rules 1 and 2 hold 30% of all rows, and 62% of the rows with churn = Yes."
        in page.inner_text("header")
    )
    assert page.locator("#rule-1 td").all_inner_texts()[2:7] == [
        "322",
        "221",
        "69%",
        "63-73",
        "2.6",
    ]
    assert page.locator(".leaf b").all_inner_texts() == ["69%", "39%", "29%", "7.3%"]
    cells = page.locator("#rules td.words").all()
    assert [cell.evaluate(AS_WORDS) for cell in cells] == definition_words(
        model.schema, model.network.root
    )


def test_held_out_rows_mark_a_rule_but_do_not_rank_it(shown):
    root = Rule((), (Rule((Threshold("x", ">", 1.0),)), Rule((Threshold("x", ">", 0.0),))))
    learned, held_out = [[60, 40], [10, 90], [900, 100]], [[60, 40], [80, 20], [900, 100]]
    page = shown(model_of(root, [number("x")], learned, held_out).export("html"))
    assert page.locator("#rules .badge").all_inner_texts() == ["2", "1", "3"]
    assert page.locator("#rule-2 mark").count() == page.locator("mark").count() == 1


def test_markup_stays_text(shown):
    page = shown(marked_up().export("html"))
    assert MARKUP in page.title()
    for part in ("h1", ".population", "#rule-1 .term", ".leaf", "#checks", "#notes", "#command"):
        assert MARKUP in page.locator(part).first.text_content()
    assert MARKUP in shown(marked_up()._repr_html_()).inner_text("td")


def test_charts_follow_the_history(shown):
    steps = (Score(1, 2, 0.7, 0.8), Score(4, 4, 0.8, 0.7))
    one_round = with_history(churn_model(), ladder=steps, rounds=steps[1:])
    page = shown(one_round.export("html"))
    assert "one round" in page.inner_text("#learning")
    assert page.locator("figure > svg").count() == 4
    page = shown(with_history(one_round, draws=(500, 900), rounds=steps).export("html"))
    assert "Accuracy against rows drawn" in page.inner_text("#learning")
    assert page.locator("figure > svg").count() == 6


def test_chosen_experiments_give_counts_and_no_rates(shown):
    page = shown(explored().export("html"))
    assert page.locator("#rule-1 td").all_inner_texts()[2:] == ["5", "5"]
    assert "%" not in page.inner_text("body") + shown(explored()._repr_html_()).inner_text("body")


def test_a_notebook_shows_the_rules_alone(shown):
    page = shown(churn_model()._repr_html_())
    assert page.locator("tbody th").all_inner_texts() == ["1", "2", "3", "4"]
    assert page.locator("style, svg").count() == 0
    assert "10 more" in shown(many(40, 2)._repr_html_()).inner_text("table")


def test_fit_and_export_write_one_page_without_records(command, shown):
    frame = loans().assign(name=[f"person-{n:04}" for n in range(600)])
    frame.to_csv("loans.csv", index=False)
    command("fit", "loans.csv", "--target=outcome", "--effort=0.1", "-om.json", "--report=r.html")
    html = Path("r.html").read_text("utf-8")
    assert html == command("export", "m.json", "--format", "html").out
    assert "person-" not in html + Path("m.json").read_text()
    notes = load("m.json").schema.notes
    assert notes and set(notes) <= set(shown(html).locator("#notes li").all_inner_texts())
