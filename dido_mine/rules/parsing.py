"""Reads a rules file, which is the printed rules without their figures. No text is ever run.

Names and values stay text here. What they mean depends on a table: see `data/given.py`.
"""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from dido_connectors.errors import DidoError
from dido_mine.formatting import KEYWORDS, printable
from dido_mine.rules.network import MAX_CONDITIONS, MAX_LEVELS, MAX_RULES

MAX_CHARACTERS = 2_000_000
MAX_SHOWN = 40

_TOKEN = re.compile(
    r"""
      (?P<ignored> \#.* | !?\[\d+\](\s.*)?$ )  # A comment, or the figures of a printed rule.
    | " (?P<escaped> (?:[^"\\]|\\.)*+ ) "
    | ' (?P<single> [^']*+ ) '
    | [\u201c\u201d] (?P<curly> [^\u201c\u201d]*+ ) [\u201c\u201d]
    | (?P<sign> <=|>=|!=|<>|==|[<>={}(),\u2264\u2265\u2260] )
    | (?P<word> (?!['\u201c\u201d]) [^\s"\#!<>={}(),\u2264\u2265\u2260]++ )
    | (?P<stray> \S )
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|U0010[0-9a-f]{4}|[nrt\\\"])")
_MARGIN = re.compile(r"[\s\u2502|]*")
_SIGNS = {"==": "=", "<>": "!=", "\u2264": "<=", "\u2265": ">=", "\u2260": "!="}
_HEADING = re.compile(r"(rule +(origin +)?(rows|weight) .*|alone +alone .*)")
_ADVICE = {
    "OR": " Write each side of an OR as a rule of its own.",
    "AND": " Each AND joins two conditions, and comes before any THEN.",
    ",": " Write a number as 1200.5, and put text that holds a comma in double quotes.",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class WrittenTest(NamedTuple):
    line: int
    column: str
    operator: str
    """A comparison, `in` or `missing`. An equality is `in` with one value."""
    values: tuple[str, ...] = ()
    negated: bool = False
    or_missing: bool = False


@dataclass
class WrittenRule:
    tests: list[WrittenTest] = field(default_factory=list)
    exceptions: list[WrittenRule] = field(default_factory=list)
    then: str | None = None
    then_line: int = 0


@dataclass
class RulesFile:
    name: str
    root: WrittenRule = field(default_factory=WrittenRule)
    tests: list[WrittenTest] = field(default_factory=list)
    """Of all the rules."""
    orders: list[WrittenTest] = field(default_factory=list)
    """Columns, each with its categories from the lowest."""
    is_printed: bool = False
    """A model wrote it, so that nothing in it is misspelt."""

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Say where an error lies."""
        try:
            yield
        except DidoError as error:
            raise DidoError(f"Line {line} of {self.name}: {error}") from None


class _Token(NamedTuple):
    kind: str
    """A sign, a keyword in capitals, `word` or `quoted`."""
    text: str
    line: int


class _Statement:
    """The tokens of one line, and of the lines that continue it."""

    def __init__(self, indent: int, line: int) -> None:
        self.indent, self.line = indent, line
        self.tokens: deque[_Token] = deque()

    def take(self, *kinds: str) -> str:
        """The next token's kind, if it is one of these."""
        if not self.tokens or self.tokens[0].kind not in kinds:
            return ""
        kind, _, self.line = self.tokens.popleft()
        return kind

    def need(self, wanted: str, *kinds: str) -> str:
        if kind := self.take(*kinds):
            return kind
        raise self.unexpected(wanted)

    def unexpected(self, wanted: str) -> DidoError:
        if not self.tokens:
            return DidoError(f"Expected {wanted}, but the line ends.")
        kind, text, self.line = self.tokens[0]
        advice = _ADVICE.get(kind, "")
        if not advice and kind.lower() in KEYWORDS:
            advice = " If it is part of a name or a value, put that in double quotes."
        return DidoError(f"Expected {wanted}, but found {text[:MAX_SHOWN]!r}.{advice}")

    def text(self, wanted: str) -> str:
        """A name or a value: some plain words, or anything in quotes."""
        words = []
        while self.tokens and self.tokens[0].kind == "word":
            words.append(self.tokens.popleft().text)
        if not words and self.tokens and self.tokens[0].kind == "quoted":
            words.append(self.tokens.popleft().text)
        if not words:
            raise self.unexpected(wanted)
        return " ".join(words)

    def conjunction(self) -> list[WrittenTest]:
        tests = []
        while True:
            is_enclosed = self.take("(")
            term = self._comparison()
            if [token.kind for token in list(self._ahead(2))] == ["OR", "MISSING"]:
                self.take("OR"), self.take("MISSING")
                term = [test._replace(or_missing=True) for test in term]
            if is_enclosed:
                self.need("')' or 'or missing)'", ")")
            tests += term
            if not self.take("AND"):
                return tests

    def _ahead(self, n_tokens: int) -> Iterator[_Token]:
        return (self.tokens[place] for place in range(min(n_tokens, len(self.tokens))))

    def _comparison(self) -> list[WrittenTest]:
        line, first = self.tokens[0].line if self.tokens else self.line, self.text("a column")
        wanted = f"=, !=, <, <=, >, >=, in or is after {first[:MAX_SHOWN]!r}"
        sign = self.need(wanted, "=", "!=", "IS", "IN", "NOT", *_MIRRORED)
        if sign == "IS":
            negated = bool(self.take("NOT"))
            self.need("'missing'", "MISSING")
            return [WrittenTest(line, first, "missing", (), negated)]
        if sign in ("IN", "NOT"):
            if sign == "NOT":
                self.need("'in'", "IN")
            return [WrittenTest(line, first, "in", self._list(), sign == "NOT")]
        second = self.text("a value (for a gap, write 'is missing')")
        if sign in ("=", "!="):
            return [WrittenTest(line, first, "in", (second,), sign == "!=")]
        if not (other := self.take(sign[0], f"{sign[0]}=")):
            return [WrittenTest(line, first, sign, (second,))]
        near = WrittenTest(line, second, _MIRRORED[sign], (first,))
        return [near, WrittenTest(line, second, other, (self.text("a value"),))]

    def _list(self) -> tuple[str, ...]:
        end = "}" if self.need("a list such as {a, b}", "{", "(") == "{" else ")"
        values = []
        while not self.take(end):
            values.append(self.text("a value"))
            if self.need(f"',' or '{end}'", ",", end) == end:
                break
        return tuple(values)


def _tokens(text: str, line: int) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        kind, value = found.lastgroup, found[found.lastgroup or 0]
        if kind == "ignored":
            return
        if kind == "stray":
            problem = f"Cannot read {printable(value)!r} here." if value == "!" else ""
            raise DidoError(problem or "A quote is not closed.")
        if kind == "escaped":
            value = _ESCAPE.sub(lambda code: code[0].encode().decode("unicode_escape"), value)
        if re.search("[\0\ud800-\udfff]", value):
            raise DidoError("A name or a value holds something that is not text.")
        if kind == "sign":
            yield _Token(_SIGNS.get(value, value), value, line)
        elif kind == "word":
            is_keyword = value.isascii() and value.lower() in KEYWORDS
            yield _Token(value.upper() if is_keyword else "word", value, line)
        else:
            yield _Token("quoted", value, line)


def _statements(text: str, file: RulesFile) -> list[_Statement]:
    statements: list[_Statement] = []
    for number, line in enumerate(re.split("\r\n?|\n", text.removeprefix("\ufeff")), start=1):
        margin = next(_MARGIN.finditer(line))[0]
        if len(margin) == len(line) or _HEADING.fullmatch(line.strip()):
            continue
        with file.at(number):
            tokens = list(_tokens(line[len(margin) :], number))
        if not tokens:
            continue
        last = statements[-1].tokens[-1].kind if statements else ""
        if not last or (
            tokens[0].kind not in ("AND", "THEN", "}") and last not in ("AND", ",", "{")
        ):
            statements.append(_Statement(len(margin.expandtabs(4)), number))
        statements[-1].tokens += tokens
    return statements


@dataclass
class _Block:
    """Lines of one indent, which are the exceptions of one rule and its ELSE."""

    rule: WrittenRule
    indent: int
    latest: WrittenRule | None = None
    """The rule of its last line."""


def parse(text: str, name: str) -> RulesFile:
    """`name` says in an error which rules are meant."""
    if len(text) > MAX_CHARACTERS:
        raise DidoError(f"Cannot read {name}: rules take at most {MAX_CHARACTERS:,} characters.")
    file, n_rules = RulesFile(name), 0
    blocks: list[_Block] = []
    for statement in _statements(text, file):
        try:
            if statement.tokens[0].kind == "word" and statement.tokens[0].text.upper() == "ORDER":
                file.orders.append(_order(statement))
            else:
                blocks = blocks or [_Block(file.root, statement.indent)]
                file.tests += _add_rule(statement, _block_of(statement.indent, blocks))
                n_rules += 1
            if statement.tokens:
                raise statement.unexpected("the end of the rule")
            if n_rules > 2 * MAX_RULES or len(file.tests) > MAX_CONDITIONS:
                raise DidoError(
                    f"The limits are {MAX_RULES:,} rules and {MAX_CONDITIONS:,} conditions."
                )
        except DidoError:
            with file.at(statement.line):
                raise
    if not (blocks or file.orders):
        raise DidoError(f"There is no rule in {name}. Write one as: IF age > 60 AND region = north")
    return file


def _order(statement: _Statement) -> WrittenTest:
    statement.tokens.popleft()
    column = statement.text("a column")
    statement.need("'=', as in ORDER size = small < large", "=")
    levels = [statement.text("a category")]
    while statement.take("<"):
        levels.append(statement.text("a category"))
    if len(set(levels)) < len(levels):
        raise DidoError("The order names a category twice.")
    return WrittenTest(statement.line, column, "<", tuple(levels))


def _block_of(indent: int, blocks: list[_Block]) -> _Block:
    """The block that a line belongs to, which it may open. Those that it ends are removed."""
    if (above := blocks[-1].latest) and indent > blocks[-1].indent:
        if above.then is not None:
            raise DidoError("It is indented beneath a THEN. Move the THEN to an ELSE beneath it.")
        if len(blocks) == MAX_LEVELS:
            raise DidoError(f"Rules nest at most {MAX_LEVELS} levels deep.")
        blocks.append(_Block(above, indent))
    while blocks and indent < blocks[-1].indent:
        blocks.pop()
    if not blocks or indent != blocks[-1].indent:
        raise DidoError("Its indent matches that of no line above it.")
    if blocks[-1].latest is blocks[-1].rule:
        raise DidoError("No row can reach it, after the ELSE above. Move it up, or indent it.")
    return blocks[-1]


def _add_rule(statement: _Statement, block: _Block) -> list[WrittenTest]:
    """Gives the line's tests. An ELSE stands for the rule that the block belongs to."""
    keyword = statement.need("IF, ELSE IF or ELSE", "IF", "ELSE", "ALWAYS")
    rule, tests = block.rule, []
    if keyword == "IF" or statement.take("IF"):
        rule = WrittenRule(tests := statement.conjunction())
        block.rule.exceptions.append(rule)
    # Where rules are printed with their predictions, an ELSE has no THEN before its own.
    if statement.take("THEN") or (statement.tokens and not tests):
        rule.then, rule.then_line = statement.text("a prediction"), statement.line
    block.latest = rule
    return tests
