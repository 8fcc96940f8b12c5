"""The seam between a family and the engine.

A kernel is given a tile: a few hundred rows' linear predictors and responses, one line of the tile for each. It fills
the other lines with each row's log-likelihood and its derivatives in those predictors. The engine calls it by address,
so the engine is compiled once and a new family compiles only its own formulas.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from estimators.numerics.compiled import OPTIONS, Floats, cache_folder_of, inlined

TILE_ROWS = 512
LINE = TILE_ROWS + 8  # lines of exactly 4 kB would all compete for the same cache sets
MAX_PREDICTORS = 5
MAX_RESPONSES = 3

# The tile's lines. Second derivatives come as a lower triangle, by rows.
RESPONSE = MAX_PREDICTORS
VALUE = RESPONSE + MAX_RESPONSES
FIRST = VALUE + 1
SECOND = FIRST + MAX_PREDICTORS
LINES = SECOND + MAX_PREDICTORS * (MAX_PREDICTORS + 1) // 2

_POINTER = types.CPointer(types.float64)
_SIGNATURE = types.void(_POINTER, types.int64, _POINTER)


class Kernel:
    """Decorates a function of (tile, number of rows, the family's constants)."""

    def __init__(self, function: Callable[[Floats, int, Floats], None]) -> None:
        self._function = function

    @cached_property
    def _compiled(self) -> Any:
        with cache_folder_of(self._function):
            return numba.cfunc(_SIGNATURE, cache=True, **OPTIONS)(self._function)

    @cached_property
    def address(self) -> int:
        return int(self._compiled.address)


@intrinsic
def call_kernel(_: Any, address: Any, tile: Any, rows: Any, constants: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile_data, constants_data = (
            context.make_array(signature.args[k])(context, builder, arguments[k]).data for k in (1, 3)
        )
        kind = ir.FunctionType(ir.VoidType(), [tile_data.type, arguments[2].type, constants_data.type])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [tile_data, arguments[2], constants_data])

    return types.void(types.int64, tile, types.int64, constants), generate


@inlined
def predictor(tile: Floats, k: int, row: int) -> float:
    return tile[k * LINE + row]  # type: ignore[no-any-return]


@inlined
def response(tile: Floats, k: int, row: int) -> float:
    return predictor(tile, RESPONSE + k, row)


@intrinsic
def put(_: Any, tile: Any, row: Any, value: Any, first: Any, second: Any) -> Any:
    """Store a row's log-likelihood and the tuples of its first and second derivatives."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lines = {VALUE: arguments[2]}
        lines |= {FIRST + k: builder.extract_value(arguments[3], k) for k in range(len(first))}
        lines |= {SECOND + k: builder.extract_value(arguments[4], k) for k in range(len(second))}
        for line, number in lines.items():
            place = builder.add(arguments[1], arguments[1].type(line * LINE))
            builder.store(number, builder.gep(arguments[0], [place]))

    triangle = len(first) * (len(first) + 1) // 2
    shapes = types.UniTuple(types.float64, len(first)), types.UniTuple(types.float64, triangle)
    return types.void(tile, types.int64, types.float64, *shapes), generate
