"""Text to a tree, with R's operators and precedence. Formulas and the expressions within them share one grammar."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from estimators.errors import FitError
from estimators.formula import limits

Kind = Literal["name", "number", "logical", "text", "call", "group", "unary", "binary"]

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

_BINARY = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/"), 6),
    **dict.fromkeys(("%in%", "%%", "%/%"), 7),
    ":": 8,
    "^": 10,
}
_UNARY = {"!": 3, "+": 9, "-": 9}
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}

_WORDS: dict[str, tuple[Kind, float]] = {
    **dict.fromkeys(("TRUE", "True", "true"), ("logical", 1.0)),
    **dict.fromkeys(("FALSE", "False", "false"), ("logical", 0.0)),
    "NA": ("logical", math.nan),
    "Inf": ("number", math.inf),
}
# T and F are common names for columns, so they mean true and false only as the value of a switch.
_SWITCHES = ("raw", "intercept", "center", "scale")
_SWITCH_WORDS = {"T": 1.0, "F": 0.0}

_HINTS = {
    "=": " To compare, write ==.",
    "and": " Write & for 'and'.",
    "or": " Write | for 'or'.",
    "in": " Write %in% c(...).",
    **dict.fromkeys("“”‘’", " Use straight quotes."),
    "−": " Use the plain minus sign, -.",
}
_REPLACEMENTS = {"=": "==", "and": "&", "or": "|", "−": "-", "“": '"', "”": '"', "‘": "'", "’": "'"}

# Beyond ASCII, \w would leave out the combining marks that many scripts need.
_LETTER = r"[A-Za-z_.]|[^\x00-\x7f\s“”‘’−]"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<word>(?:{_LETTER})(?:{_LETTER}|[0-9])*)
    |(?P<name>`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<unclosed>["'`].*)
    |(?P<symbol>%in%|%%|%/%|\*\*|&&|\|\||[=!<>]=|\S)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\([\\`"'])""")
_SURROGATE = re.compile("[\ud800-\udfff]")


class CorrectableError(FitError):
    """The text is evidently meant to have `replacement` from `start` to `end`."""

    start: int
    end: int
    replacement: str

    def at(self, start: int, end: int, replacement: str) -> "CorrectableError":
        self.start, self.end, self.replacement = start, end, replacement
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    kind: Kind
    source: str
    start: int
    end: int
    symbol: str = ""
    """The name, the text, the function or the operator."""
    number: float = 0.0
    args: tuple["Node", ...] = ()
    keywords: tuple[str | None, ...] = ()
    """For a call, the name given to each argument."""
    depth: int = 1

    @property
    def label(self) -> str:
        """As it was written, but a bare name has no backticks."""
        return self.symbol if self.kind == "name" else self.source[self.start : self.end]

    @cached_property
    def key(self) -> str:
        """The same for every spelling of one expression."""
        keys = [arg.key for arg in self.args]
        match self.kind:
            case "name":
                return f"${self.symbol!r}"
            case "text":
                return repr(self.symbol)
            case "number" | "logical":
                return f"{self.kind}({self.number!r})"
            case "group":
                return keys[0]
            case "call":
                keys = [f"{word!r}={key}" if word else key for word, key in zip(self.keywords, keys, strict=True)]
        return f"{self.symbol}({','.join(keys)})"

    def walk(self) -> Iterator["Node"]:
        yield self
        for arg in self.args:
            yield from arg.walk()


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def as_name(column: str) -> str:
    """As a formula must spell it."""
    token = _TOKEN.fullmatch(column)
    if token is not None and token.lastgroup == "word" and column not in _WORDS:
        return column
    return "`" + column.replace("\\", "\\\\").replace("`", "\\`") + "`"


def parse_expression(source: str) -> Node:
    parser = _Parser(source)
    node = parser.expression()
    parser.finish()
    return node


def parse_sides(source: str) -> tuple[Node | None, Node]:
    """What stands left and right of a formula's ~."""
    parser = _Parser(source)
    if "~" not in source:
        raise FitError("formula_syntax", "A formula needs a ~, as in 'y ~ x + z', or '~ x + z' with no response.")
    left = None if parser.next.text == "~" else parser.expression()
    parser.expect("~")
    right = parser.expression()
    parser.finish()
    return left, right


class _Parser:
    """Precedence climbing."""

    def __init__(self, source: str) -> None:
        limits.LENGTH.check(len(source), "The text")
        if _SURROGATE.search(source):
            raise FitError("formula_syntax", "The text is not valid Unicode.")
        self._source = source
        self._tokens = [_Token(str(found.lastgroup), found[0], *found.span()) for found in _TOKEN.finditer(source)]
        self._tokens.append(_Token("end", "", len(source), len(source)))
        self._position = 0
        self._nesting = 0

    @property
    def next(self) -> _Token:
        return self._tokens[self._position]

    def expect(self, symbol: str) -> _Token:
        if self.next.text != symbol:
            raise self._unexpected(f"an operator or '{symbol}'")
        return self._take()

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self._unexpected("an operator")

    def expression(self, weakest: int = 0) -> Node:
        self._nesting += 1
        limits.NESTING.check(self._nesting, "The text")
        left = self._operand()
        while True:
            operator = _SYNONYMS.get(self.next.text, self.next.text)
            strength = _BINARY.get(operator, -1)
            if strength < weakest:
                break
            if operator in COMPARISONS and left.kind == "binary" and left.symbol in COMPARISONS:
                raise FitError("formula_syntax", f"Comparisons do not chain after '{left.label}'. Join them with &.")
            self._take()
            right = self.expression(strength if operator == "^" else strength + 1)
            left = self._branch("binary", left.start, right.end, operator, (left, right))
        self._nesting -= 1
        return left

    def _operand(self) -> Node:
        token = self.next
        if token.text in _UNARY:
            self._take()
            operand = self.expression(_UNARY[token.text])
            return self._branch("unary", token.start, operand.end, token.text, (operand,))
        if token.text == "(":
            self._take()
            inner = self.expression()
            return self._branch("group", token.start, self.expect(")").end, "", (inner,))
        if token.kind in ("symbol", "unclosed", "end"):
            raise self._unexpected("a name or a value")
        self._take()
        if token.kind == "word" and self.next.text == "(":
            return self._call(token)
        return self._leaf(token)

    def _leaf(self, token: _Token) -> Node:
        place = (self._source, token.start, token.end)
        if token.kind == "number":
            return Node("number", *place, number=float(token.text.removesuffix("L")))
        if token.kind in ("name", "text"):
            return Node("name" if token.kind == "name" else "text", *place, _ESCAPE.sub(r"\1", token.text[1:-1]))
        if token.text in _WORDS:
            kind, number = _WORDS[token.text]
            return Node(kind, *place, number=number)
        return Node("name", *place, token.text)

    def _call(self, function: _Token) -> Node:
        self._take()
        args: list[Node] = []
        keywords: list[str | None] = []
        while self.next.text != ")":
            if args:
                if self.next.text != ",":
                    raise self._unexpected("an operator, ',' or ')'")
                self._take()
            keyword = None
            if self.next.kind == "word" and self._tokens[self._position + 1].text == "=":
                keyword = self._take().text
                self._take()
            arg = self.expression()
            if keyword in _SWITCHES and arg.kind == "name" and arg.symbol in _SWITCH_WORDS:
                arg = Node("logical", self._source, arg.start, arg.end, number=_SWITCH_WORDS[arg.symbol])
            args.append(arg)
            keywords.append(keyword)
        return self._branch("call", function.start, self._take().end, function.text, tuple(args), tuple(keywords))

    def _branch(
        self,
        kind: Kind,
        start: int,
        end: int,
        symbol: str,
        args: tuple[Node, ...],
        keywords: tuple[str | None, ...] = (),
    ) -> Node:
        depth = 1 + max((arg.depth for arg in args), default=0)
        return Node(kind, self._source, start, end, symbol, args=args, keywords=keywords, depth=depth)

    def _take(self) -> _Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _unexpected(self, wanted: str) -> FitError:
        token = self.next
        if token.kind == "unclosed":
            return FitError("formula_syntax", f"The quote at character {token.start + 1} is empty or not closed.")
        found = "the end" if token.kind == "end" else f"'{token.text}'"
        hint = _HINTS.get(token.text, "")
        if not hint and token.kind in ("word", "number"):
            hint = " A name with spaces or signs in it, or a digit first, goes in `backticks`."
        nearby = self._source[max(token.start - 30, 0) : token.end + 10]
        message = f"Expected {wanted} but found {found} at character {token.start + 1}, near '{nearby}'.{hint}"
        if token.text in _REPLACEMENTS and self._source[token.end : token.end + 1] not in ("<", ">"):
            return CorrectableError("formula_syntax", message).at(token.start, token.end, _REPLACEMENTS[token.text])
        return FitError("formula_syntax", message)
