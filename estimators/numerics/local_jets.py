"""Jets in a function's own arguments.

A loop over its caller's jets would carry every variable of theirs, and be compiled anew for each caller. Instead a
function makes each argument a `variable`, works in those, and has `substitute` apply the chain rule once at the end.
"""

from functools import reduce
from typing import Any

from numba import types

from estimators.numerics.compiled import intrinsic
from estimators.numerics.jet import ZERO, JetType, chain_rule, composed_type, pack, unpack, unpack_all


@intrinsic(prefer_literal=True)
def variable(_: Any, x: Any, number: Any, unit: Any) -> Any:
    """x, as a jet whose only variable is x/unit and has that number. A plain number stays one."""
    key = (number.literal_value,)
    kind = JetType([(), key]) if isinstance(x, JetType) else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return pack(builder, kind, {(): unpack(context, builder, x, arguments[0])[()], key: arguments[2]})

    return kind(x, number, types.float64), generate


@intrinsic
def substitute(_: Any, inputs: Any, result: Any) -> Any:
    """A result whose variables stand for `inputs`, as a jet in the variables of those."""
    kind = composed_type(inputs)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        inner = unpack_all(context, builder, inputs, arguments[0])
        return pack(builder, kind, chain_rule(builder, inner, unpack(context, builder, result, arguments[1])))

    return kind(inputs, result), generate


@intrinsic
def derivative_size(_: Any, x: Any) -> Any:
    """The sum of the absolute values of a jet's derivatives."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        absolute = builder.module.declare_intrinsic("llvm.fabs", [ZERO.type])
        parts = unpack(context, builder, x, arguments[0])
        return reduce(builder.fadd, (builder.call(absolute, [parts[key]]) for key in parts if key), ZERO)

    return types.float64(x), generate
