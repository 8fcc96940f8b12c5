"""The algebra of terms: what + - : * / ^ and %in% mean on the right of a formula."""

from dataclasses import dataclass
from functools import lru_cache

from estimators.errors import FitError
from estimators.formula import limits
from estimators.formula.bases import BASES
from estimators.formula.syntax import COMPARISONS, CorrectableError, Node, parse_expression, parse_sides

Term = tuple[int, ...]
"""The places in `Formula.variables` of the variables that interact, as written."""

_Terms = dict[frozenset[int], Term]


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression that gives a value on each row, such as `age`, `log(wage)` or `poly(age, 2)`."""

    node: Node
    label: str
    key: str
    columns: frozenset[str]
    learnt: bool
    """Whether it holds a call whose constants come from the data."""

    @classmethod
    def of(cls, node: Node) -> "Variable":
        limits.NESTING.check(node.depth, "An expression", "Each operator in a chain counts as a level.")
        parts = list(node.walk())
        columns = frozenset(part.symbol for part in parts if part.kind == "name")
        if not columns:
            hint = "To compare, write ==." if "=" in node.label else "A column's name takes no quotes."
            raise FitError("invalid_term", f"'{node.label}' uses no column. {hint}")
        learnt = any(part.kind == "call" and part.symbol in BASES for part in parts)
        return cls(node, node.label, node.key, columns, learnt)


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    response: Variable | None
    intercept: bool
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    """Main effects as written, then interactions by their order."""
    offsets: tuple[Variable, ...]
    columns: frozenset[str]
    """The table's columns that the right side uses."""


@lru_cache(maxsize=256)
def parse_filter(text: str) -> Variable:
    return Variable.of(parse_expression(text))


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    left, right = parse_sides(text)
    response = None if left is None else Variable.of(left)
    algebra = _Algebra()
    terms = sorted(algebra.expand(right, sign=1).values(), key=len)
    places = {old: new for new, old in enumerate(dict.fromkeys(place for term in terms for place in term))}
    variables = tuple(algebra.variables[place] for place in places)
    if response is not None and any(variable.key == response.key for variable in variables):
        raise FitError("invalid_term", f"'{response.label}' is on both sides of the formula. Remove it from the right.")
    offsets = tuple(algebra.offsets.values())
    return Formula(
        text,
        response,
        algebra.intercept,
        variables,
        tuple(tuple(places[place] for place in term) for term in terms),
        offsets,
        frozenset().union(*(variable.columns for variable in variables + offsets)),
    )


class _Algebra:
    """Expands a right side. `sign` is 1 where terms are added, -1 where they are removed and 0 within a product."""

    def __init__(self) -> None:
        self.intercept = True
        self.variables: list[Variable] = []
        self.offsets: dict[str, Variable] = {}
        self._places: dict[str, int] = {}
        self._formed = 0

    def expand(self, node: Node, sign: int) -> _Terms:
        # A loop down the left edge, since a long sum is a deep tree.
        steps: list[tuple[Node, int]] = []
        while node.kind == "binary":
            steps.append((node, sign))
            sign = sign if node.symbol in ("+", "-") else 0
            node = node.args[0]
        terms = self._operand(node, sign)
        for step, step_sign in reversed(steps):
            terms = self._apply(step, terms, step_sign)
            limits.TERMS.check(len(terms), "The formula")
        return terms

    def _operand(self, node: Node, sign: int) -> _Terms:
        if node.kind == "group":
            inner = node.args[0]
            is_test = inner.kind == "binary" and inner.symbol in COMPARISONS
            return self._main_effect(inner) if is_test else self.expand(inner, sign)
        if node.kind == "unary" and node.symbol == "+":
            return self.expand(node.args[0], sign)
        if node.kind == "unary" and node.symbol == "-" and sign and node.args[0].kind == "number":
            return self.expand(node.args[0], -sign)
        if node.kind == "unary":
            raise _needs_identity(node)
        if node.kind == "number":
            if not sign or node.number not in (0, 1):
                raise FitError(
                    "invalid_term",
                    f"The number {node.label} is not a term. Arithmetic goes inside I(), as in I(income / 1000); "
                    "adding 0 or subtracting 1 removes the intercept.",
                )
            self.intercept = (node.number == 1) == (sign == 1)
            return {}
        if node.kind == "call" and node.symbol == "offset":
            if sign != 1 or node.keywords != (None,):
                raise FitError("invalid_term", f"'{node.label}' must have one argument, and be added on its own.")
            offset = Variable.of(node.args[0])
            self.offsets[offset.key] = offset
            return {}
        if node.kind == "name" and node.symbol == ".":
            raise FitError("invalid_term", "'.' does not stand for the other columns here. Name each term.")
        return self._main_effect(node)

    def _main_effect(self, node: Node) -> _Terms:
        variable = Variable.of(node)
        place = self._places.setdefault(variable.key, len(self.variables))
        if place == len(self.variables):
            self.variables.append(variable)
        return {frozenset([place]): (place,)}

    def _apply(self, node: Node, left: _Terms, sign: int) -> _Terms:
        operand = node.args[1]
        match node.symbol:
            case "+":
                return _extend(left, self.expand(operand, sign))
            case "-":
                for removed in self.expand(operand, -sign):
                    left.pop(removed, None)
                return left
            case ":":
                return self._cross(left, self.expand(operand, 0))
            case "*":
                right = self.expand(operand, 0)
                crossed = self._cross(left, right)
                return _extend(_extend(left, right), crossed)
            case "/":
                return _extend(left, self._cross(_merged(left), self.expand(operand, 0)))
            case "%in%" if not (operand.kind == "call" and operand.symbol == "c"):
                return self._cross(left, _merged(self.expand(operand, 0)))
            case "^":
                return self._power(node, left)
        raise _needs_identity(node)

    def _power(self, node: Node, base: _Terms) -> _Terms:
        exponent = node.args[1]
        # R reads age^2 as age, which nobody who writes it means.
        if len(base) < 2 or exponent.kind != "number" or exponent.number < 1 or not exponent.number.is_integer():
            raise _needs_identity(node)
        terms = dict(base)
        for _ in range(min(int(exponent.number), len(base)) - 1):
            limits.TERMS.check(len(_extend(terms, self._cross(terms, base))), "The formula")
        return terms

    def _cross(self, left: _Terms, right: _Terms) -> _Terms:
        self._formed += len(left) * len(right)
        limits.EXPANSION.check(self._formed, "The formula")
        terms: _Terms = {}
        for first_set, first in left.items():
            for second_set, second in right.items():
                joined = first_set | second_set
                if joined not in terms:
                    limits.INTERACTION.check(len(joined), "The formula")
                    terms[joined] = tuple(dict.fromkeys(first + second))
        return terms


def _extend(terms: _Terms, more: _Terms) -> _Terms:
    for members, term in more.items():
        terms.setdefault(members, term)
    return terms


def _merged(terms: _Terms) -> _Terms:
    """One interaction of every variable in these terms."""
    term = tuple(dict.fromkeys(place for term in terms.values() for place in term))
    return {frozenset(term): term}


def _needs_identity(node: Node) -> FitError:
    message = f"'{node.label}' is not a term. Arithmetic and logic go inside I(), as in I(age^2) or I(a > b)."
    if node.symbol == "^" and node.args[0].kind in ("name", "call"):
        return CorrectableError("invalid_term", message).at(node.start, node.end, f"I({node.label})")
    return FitError("invalid_term", message)
