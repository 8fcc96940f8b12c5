"""The seam between a family and the engine.

A kernel is given a tile: a few hundred rows' linear predictors and responses, one line of the tile for each. It fills
the other lines with each row's log-likelihood and its derivatives in those predictors. It is called by address, so the
engine is compiled once, and a family compiles only its own formulas.

A family with interchangeable parts makes each a kernel too. It `feed`s a part's inputs into a `spare` tile, calls the
part by an address from its constants, and reads the `outcome` as a jet.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numba
import numpy as np
from llvmlite import ir
from numba import types

from estimators.numerics.compiled import OPTIONS, Floats, Integers, cache_folder_of, compiled, inlined, intrinsic
from estimators.numerics.jet import (
    ONE,
    ZERO,
    JetType,
    Key,
    chain_rule,
    composed_type,
    pack,
    pairs,
    unpack,
    unpack_all,
)

TILE_ROWS = 512
LINE = TILE_ROWS + 8  # lines of exactly 4 kB would all compete for the same cache sets
MAX_PREDICTORS = 5
MAX_RESPONSES = 3
_SPARE_TILES = 7

# The tile's lines. Second derivatives come as a lower triangle, by rows.
RESPONSE = MAX_PREDICTORS
VALUE = RESPONSE + MAX_RESPONSES
FIRST = VALUE + 1
SECOND = FIRST + MAX_PREDICTORS
LINES = SECOND + len(pairs(MAX_PREDICTORS))

Tile = Any
"""A pointer to the first line."""
Constants = Any
"""A pointer to the family's constants."""
NO_CONSTANTS = np.empty(0)

_POINTER = types.CPointer(types.float64)


class Kernel:
    """Decorates a function of (tile, number of rows, constants)."""

    defined: ClassVar[list["Kernel"]] = []

    def __init__(self, function: Callable[[Tile, int, Constants], None]) -> None:
        self._function = function
        self.defined.append(self)

    @cached_property
    def _compiled(self) -> Any:
        with cache_folder_of(self._function):
            return numba.cfunc(types.void(_POINTER, types.int64, _POINTER), cache=True, **OPTIONS)(self._function)

    @cached_property
    def address(self) -> int:
        return int(self._compiled.address)

    def apply(self, predictors: Any, responses: Any = (), constants: Floats = NO_CONSTANTS, order: int = 2) -> Floats:
        """Lines of the value and of the derivatives up to `order`, for columns of predictors and responses."""
        inputs = np.array(np.broadcast_arrays(*map(np.atleast_1d, (*predictors, *responses))), float)
        sources = np.array([*range(len(predictors)), *range(RESPONSE, RESPONSE + len(responses))])
        lines = [line for key, line in _result_lines(len(predictors)).items() if len(key) <= order]
        return _apply(self.address, inputs, sources, constants, np.array(lines))


def _result_lines(count: int) -> dict[Key, int]:
    first: dict[Key, int] = {(k,): FIRST + k for k in range(count)}
    return {(): VALUE} | first | {pair: SECOND + k for k, pair in enumerate(pairs(count))}


def _cell(builder: Any, tile: Any, line: int, row: Any) -> Any:
    return builder.gep(tile, [builder.add(row, row.type(line * LINE))])


@inlined
def new_tile() -> Floats:
    """A tile, with the spare ones after it."""
    memory = np.empty((1 + _SPARE_TILES) * LINES * LINE + 8)
    skip = -np.int64(memory.ctypes.data // 8) % 8  # a vector load that straddles two cache lines costs double
    return memory[skip : skip + LINES * LINE].reshape(LINES, LINE)


@intrinsic
def call_kernel(_: Any, address: Any, tile: Any, rows: Any, constants: Any) -> Any:
    """The tile and the constants may be arrays or pointers; an address fits a float exactly."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile_data, constants_data = (
            arguments[k] if kind == _POINTER else context.make_array(kind)(context, builder, arguments[k]).data
            for k, kind in ((1, tile), (3, constants))
        )
        kind = ir.FunctionType(ir.VoidType(), [tile_data.type, arguments[2].type, constants_data.type])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [tile_data, arguments[2], constants_data])

    return types.void(types.int64, tile, types.int64, constants), generate


@compiled
def _apply(address: int, inputs: Floats, sources: Integers, constants: Floats, lines: Integers) -> Floats:
    tile, out = new_tile(), np.empty((len(lines), inputs.shape[1]))
    for start in range(0, inputs.shape[1], TILE_ROWS):
        rows = min(TILE_ROWS, inputs.shape[1] - start)
        for k in range(len(sources)):
            for row in range(rows):
                tile[sources[k], row] = inputs[k, start + row]
        call_kernel(address, tile, rows, constants)
        for k in range(len(lines)):
            for row in range(rows):
                out[k, start + row] = tile[lines[k], row]
    return out


@intrinsic(prefer_literal=True)
def predictors(_: Any, tile: Any, row: Any, count: Any) -> Any:
    """A row's first `count` predictors, each a jet that is its own variable."""
    kinds = [JetType([(), (k,)]) for k in range(count.literal_value)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [builder.load(_cell(builder, arguments[0], k, arguments[1])) for k in range(len(kinds))]
        jets = [pack(builder, kind, {(): values[k], (k,): ONE}) for k, kind in enumerate(kinds)]
        return context.make_tuple(builder, signature.return_type, jets)

    return types.Tuple(kinds)(tile, types.int64, count), generate


@inlined
def response(tile: Tile, row: int, k: int) -> float:
    return tile[(RESPONSE + k) * LINE + row]  # type: ignore[no-any-return]


@intrinsic(prefer_literal=True)
def put(_: Any, tile: Any, row: Any, count: Any, result: Any) -> Any:
    """Store a row's result: a jet in its first `count` predictors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        parts = unpack(context, builder, result, arguments[3])
        for key, line in _result_lines(count.literal_value).items():
            builder.store(parts.get(key, ZERO), _cell(builder, arguments[0], line, arguments[1]))

    return types.void(tile, types.int64, count, result), generate


@intrinsic
def spare(_: Any, tile: Any, number: Any) -> Any:
    """The tile that many places after this one. A part that has parts of its own needs the last one in use."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [builder.mul(arguments[1], arguments[1].type(LINES * LINE))])

    return tile(tile, types.int64), generate


@intrinsic
def feed(_: Any, tile: Any, row: Any, inputs: Any, responses: Any) -> Any:
    """Set a row of a part's tile from tuples of its predictors and its responses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for first, kinds, given in ((0, inputs, arguments[2]), (RESPONSE, responses, arguments[3])):
            for k, parts in enumerate(unpack_all(context, builder, kinds, given)):
                builder.store(parts[()], _cell(builder, arguments[0], first + k, arguments[1]))

    return types.void(tile, types.int64, inputs, responses), generate


@intrinsic
def outcome(_: Any, tile: Any, row: Any, inputs: Any) -> Any:
    """What a part made of the jets that it was fed, as a jet in their variables."""
    kind = composed_type(inputs)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lines = _result_lines(len(inputs))
        outer = {key: builder.load(_cell(builder, arguments[0], line, arguments[1])) for key, line in lines.items()}
        return pack(builder, kind, chain_rule(builder, unpack_all(context, builder, inputs, arguments[2]), outer))

    return kind(tile, types.int64, inputs), generate
