"""SQLite's stand-ins for what it lacks: times, infinity, and letter case beyond ASCII."""

from datetime import datetime

from sqlglot import exp

from dido_connectors.errors import DidoError

_Type = exp.DataType.Type


def twin(node: exp.Expr) -> exp.Expr:
    """SQLite casts text to its leading digits: a date to its year, and 'Infinity' to 0."""
    match node:
        case exp.StrToTime():
            raise DidoError(
                f"SQLite cannot read dates written as {node.args['format'].name!r}. "
                "Learn from ISO dates, or choose another dialect."
            )
        case exp.AtTimeZone():
            # DATETIME has already taken the time in UTC.
            return node.this
        case exp.Cast() if node.is_type(_Type.TIMESTAMP, _Type.TIMESTAMPTZ):
            return _time(node.this)
        case exp.Cast() if node.this.is_string and node.name.endswith("Infinity"):
            return exp.Literal(this=node.name.replace("Infinity", "9e999"), is_string=False)
        case exp.Case(this=exp.Lower()) if not all(i.this.name.isascii() for i in node.args["ifs"]):
            for branch in node.args["ifs"]:
                pattern = exp.Literal.string("".join(map(_in_any_case, branch.this.name)))
                branch.set("this", exp.Glob(this=node.this.this.copy(), expression=pattern))
            node.set("this", None)
    return node


def _time(text: exp.Expr) -> exp.Expr:
    """Text that sorts as times do. The date functions alone would round to the millisecond."""
    if text.is_string:
        return exp.Literal.string(datetime.fromisoformat(text.name).isoformat(" ", "microseconds"))
    tail = _call("SUBSTR", text, 20)
    whole = _joined(_call("SUBSTR", text, 1, 19), _call("LTRIM", tail, ".0123456789"))
    fraction = _call("PRINTF", "%.6f", _joined(exp.Literal.string("0"), tail))
    return exp.Paren(this=_joined(_call("DATETIME", whole), _call("SUBSTR", fraction, 2)))


def _in_any_case(char: str) -> str:
    forms = sorted(form for form in {char, char.upper()} if len(form) == 1)
    return f"[{''.join(forms)}]" if len(forms) > 1 or char in "*?[" else char


def _call(name: str, *arguments: exp.Expr | str | int) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=[exp.convert(a, copy=True) for a in arguments])


def _joined(left: exp.Expr, right: exp.Expr) -> exp.Expr:
    return exp.DPipe(this=left, expression=right)
