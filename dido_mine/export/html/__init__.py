"""The report, which is one page with no scripts or requests, and the table for a notebook."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dido_mine.export.html import charts, overview, rules
from dido_mine.export.html.terms import terms
from dido_mine.export.measures import figures
from dido_mine.export.programs import sql
from dido_mine.formatting import (
    TERMINAL_CONTROL,
    amount,
    percent,
    plural,
    printable,
    quoted,
    value_words,
)
from dido_mine.rules.network import History, Network
from dido_mine.rules.schema import Schema

_MAX_SQL_RATES = 12_000
"""The SQL lists a rate for each rule and outcome. Many more would swell the page."""


def report(schema: Schema, network: Network, history: History, dialect: str, table: str) -> str:
    context = _context(schema, network, history)
    entries, has_sql = context["rules"], network.rates.size <= _MAX_SQL_RATES
    return _render(
        "report.html",
        **context,
        ranked=rules.ranked(entries),
        tree=rules.tree(network.root, entries, schema.levels),
        scale=rules.scale(entries),
        facts=overview.facts(network, history),
        finding=overview.finding(network, history),
        cautions=list(overview.cautions(schema, network, history)),
        outcomes=overview.outcomes(network),
        checks=list(charts.checks(network, entries)),
        sizes=charts.sizes(network, history),
        rounds=charts.rounds(history),
        sql=sql.render(schema, network, dialect, table) if has_sql else "",
        dialect=dialect,
    )


def notebook(schema: Schema, network: Network, history: History) -> str:
    return _render("notebook.html", **_context(schema, network, history))


def _context(schema: Schema, network: Network, history: History) -> dict[str, Any]:
    reported = None if history.explored else figures.reported_outcome(network)
    return {
        "schema": schema,
        "network": network,
        "history": history,
        "rules": rules.entries(schema, network, reported),
        "target": quoted(schema.target.name),
        "reported": None if reported is None else value_words(network.outcomes[reported]),
        "judged": "held-out" if network.held_out.any() else "learning",
    }


def _render(template: str, **context: Any) -> str:
    page = _environment().get_template(template).render(context)
    # The SQL may hold a name's control characters, which would act on a terminal.
    return TERMINAL_CONTROL.sub(lambda found: f"&#{ord(found[0])};", page)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "amount": amount,
        "plural": plural,
        "percent": percent,
        "printable": printable,
        "terms": terms,
    }
    return environment
