"""Jets: numbers that carry their first and second derivatives through compiled arithmetic.

A family states its likelihood once, in jets, and gets exact derivatives. Which derivatives a jet has is part of its
type, so those known to be zero cost nothing, and a formula compiles to much what one would write by hand. Jets mix with
plain numbers under + − × ÷, and whatever takes a jet also takes a float. They exist only inside compiled functions.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement, product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from estimators.numerics.compiled import intrinsic

Jet = Any
Key = tuple[int, ...]  # the variables differentiated in, descending: () is the value, (2, 0) a mixed derivative
Parts = dict[Key, Any]

ZERO, ONE = ir.Constant(ir.DoubleType(), 0.0), ir.Constant(ir.DoubleType(), 1.0)


class JetType(types.Type):  # type: ignore[misc]
    def __init__(self, keys: Any) -> None:
        self.keys: tuple[Key, ...] = tuple(sorted(keys))
        super().__init__(f"Jet[{','.join(''.join(map(str, key)) for key in self.keys)}]")

    def unify(self, _: Any, other: Any) -> "JetType | None":
        return JetType({*self.keys, *_keys(other)}) if _is_operand(other) else None


@register_model(JetType)
class _JetModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: JetType) -> None:
        super().__init__(manager, kind, [(f"part{k}", types.float64) for k in range(len(kind.keys))])


def _is_operand(kind: Any) -> bool:
    return isinstance(kind, JetType | types.Float | types.Integer)


def _keys(kind: Any) -> tuple[Key, ...]:
    return kind.keys if isinstance(kind, JetType) else ((),)


def pairs(count: int) -> list[Key]:
    """The lower triangle, by rows."""
    return sorted(pair[::-1] for pair in combinations_with_replacement(range(count), 2))


def unpack(context: Any, builder: Any, kind: Any, value: Any) -> Parts:
    if isinstance(kind, JetType):
        return {key: builder.extract_value(value, k) for k, key in enumerate(kind.keys)}
    return {(): context.cast(builder, value, kind, types.float64)}


def pack(builder: Any, kind: Any, parts: Parts) -> Any:
    if isinstance(kind, JetType):
        return cgutils.make_anonymous_struct(builder, [parts.get(key, ZERO) for key in kind.keys])
    return parts[()]


def chain_rule(builder: Any, inner: Sequence[Parts], outer: Parts) -> Parts:
    """The derivatives of f(x₀, x₁, …), from those of the x's and those of f in the x's."""
    result: dict[Key, Any] = {(): outer[()]}

    def add(key: Key, term: Any) -> None:
        result[key] = builder.fadd(result[key], term) if key in result else term

    for i, parts in enumerate(inner):
        for key in filter(None, parts):
            add(key, builder.fmul(outer[i,], parts[key]))
    slopes = [(i, key[0], part) for i, parts in enumerate(inner) for key, part in parts.items() if len(key) == 1]
    for (i, j, left), (k, m, right) in product(slopes, repeat=2):
        if j >= m and (pair := (max(i, k), min(i, k))) in outer:
            add((j, m), builder.fmul(builder.fmul(outer[pair], left), right))
    return result


class _Rehearsal:
    """Stands in for a code builder, to learn which derivatives a result will have."""

    def __getattr__(self, _: str) -> Callable[..., None]:
        return lambda *operands: None


def composed_type(kinds: Sequence[Any]) -> Any:
    """The type of any smooth function of these."""
    outer = dict.fromkeys([(), *((i,) for i in range(len(kinds))), *pairs(len(kinds))])
    keys = chain_rule(_Rehearsal(), [dict.fromkeys(_keys(kind)) for kind in kinds], outer)
    return JetType(keys) if len(keys) > 1 else types.float64


def _sum(builder: Any, a: Parts, b: Parts) -> Parts:
    return chain_rule(builder, (a, b), {(): builder.fadd(a[()], b[()]), (0,): ONE, (1,): ONE})


def _negative(builder: Any, a: Parts) -> Parts:
    return {key: builder.fneg(part) for key, part in a.items()}


def _difference(builder: Any, a: Parts, b: Parts) -> Parts:
    return _sum(builder, a, _negative(builder, b))


def _product(builder: Any, a: Parts, b: Parts) -> Parts:
    return chain_rule(builder, (a, b), {(): builder.fmul(a[()], b[()]), (0,): b[()], (1,): a[()], (1, 0): ONE})


def _quotient(builder: Any, a: Parts, b: Parts) -> Parts:
    # Both are first divided by b's value, so that no power of a tiny or huge divisor is formed.
    inverse = builder.fdiv(ONE, b[()])
    a, b = ({key: builder.fmul(part, inverse) for key, part in parts.items()} for parts in (a, b))
    ratio = a[()]
    outer = {(): ratio, (0,): ONE, (1,): builder.fneg(ratio), (1, 0): builder.fneg(ONE)}
    return chain_rule(builder, (a, b), outer | {(1, 1): builder.fadd(ratio, ratio)})


def _define(operation: Callable[..., Any], rule: Callable[..., Parts], count: int = 2) -> None:
    def result_type(*kinds: Any) -> JetType | None:
        if all(map(_is_operand, kinds)) and any(isinstance(kind, JetType) for kind in kinds):
            return JetType(rule(_Rehearsal(), *(dict.fromkeys(_keys(kind)) for kind in kinds)))
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (unpack(context, builder, *given) for given in zip(signature.args, arguments, strict=True))
        return pack(builder, signature.return_type, rule(builder, *operands))

    type_callable(operation)(lambda _: (lambda a, b: result_type(a, b)) if count == 2 else (lambda a: result_type(a)))
    for kinds in product((JetType, types.Number), repeat=count):
        if JetType in kinds:
            lower_builtin(operation, *kinds)(generate)


_define(operator.neg, _negative, count=1)
for _name, _rule in {"add": _sum, "sub": _difference, "mul": _product, "truediv": _quotient}.items():
    _define(getattr(operator, _name), _rule)
    _define(getattr(operator, f"i{_name}"), _rule)


def _widen(context: Any, builder: Any, source: Any, target: Any, given: Any) -> Any:
    return pack(builder, target, unpack(context, builder, source, given))


for _source in (JetType, types.Number):
    lower_cast(_source, JetType)(_widen)


@intrinsic
def value(_: Any, x: Any) -> Any:
    """The number itself, without its derivatives."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return unpack(context, builder, x, arguments[0])[()]

    return types.float64(x), generate


def unpack_all(context: Any, builder: Any, kinds: Any, values: Any) -> list[Parts]:
    return [unpack(context, builder, kind, builder.extract_value(values, k)) for k, kind in enumerate(kinds)]


@intrinsic
def compose(_: Any, inputs: Any, result: Any, first: Any, second: Any) -> Any:
    """f(*inputs), given f's value and tuples of its first derivatives and (lower triangle, by rows) its second."""
    count, kind = len(inputs), composed_type(inputs)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outer: dict[Key, Any] = {(): arguments[1]}
        outer |= {(k,): builder.extract_value(arguments[2], k) for k in range(count)}
        outer |= {pair: builder.extract_value(arguments[3], k) for k, pair in enumerate(pairs(count))}
        return pack(builder, kind, chain_rule(builder, unpack_all(context, builder, inputs, arguments[0]), outer))

    shapes = types.UniTuple(types.float64, count), types.UniTuple(types.float64, len(pairs(count)))
    return kind(inputs, types.float64, *shapes), generate


@intrinsic
def chain(_: Any, x: Any, result: Any, slope: Any, curvature: Any) -> Any:
    """f(x), given f and its two derivatives at the value of x."""
    kind = composed_type([x])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outer = {(): arguments[1], (0,): arguments[2], (0, 0): arguments[3]}
        return pack(builder, kind, chain_rule(builder, [unpack(context, builder, x, arguments[0])], outer))

    return kind(x, types.float64, types.float64, types.float64), generate


@intrinsic
def add_in_any_order(_: Any, total: Any, term: Any) -> Any:
    """total + term, for a loop whose sum may be regrouped to run in vector lanes."""
    kind = JetType({*_keys(total), *_keys(term)})

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = unpack(context, builder, total, arguments[0]), unpack(context, builder, term, arguments[1])
        flags = ("reassoc", "nsz", "contract")
        return pack(
            builder, kind, {key: builder.fadd(a.get(key, ZERO), b.get(key, ZERO), flags=flags) for key in kind.keys}
        )

    return kind(total, term), generate
