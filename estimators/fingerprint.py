"""A hash of the data that a fit reads."""

from functools import lru_cache
from hashlib import sha256
from weakref import WeakKeyDictionary

import numpy as np

from estimators.columns import Column, Labels
from estimators.estimation import Estimation
from estimators.formula.terms import parse_filter, parse_formula

_DIGESTS: WeakKeyDictionary[Column, bytes] = WeakKeyDictionary()


def data_hash(estimation: Estimation) -> str:
    model, inference, sample = estimation.family.model, estimation.inference, estimation.design.sample
    formulas = tuple(equation.coding.formula for equation in sample.equations.values())
    names = _columns_read(formulas, model.subset, (model.weights, inference.cluster, inference.strata, *sample.columns))
    return sha256(b"".join([name.encode() + _digest(estimation.table.column(name)) for name in names])).hexdigest()


@lru_cache(maxsize=256)
def _columns_read(formulas: tuple[str, ...], subset: str | None, others: tuple[str | None, ...]) -> list[str]:
    names = {name for name in others if name is not None} | (set() if subset is None else parse_filter(subset).columns)
    for formula in map(parse_formula, formulas):
        names |= formula.columns | (set() if formula.response is None else formula.response.columns)
    return sorted(names)


def _digest(column: Column) -> bytes:
    if (digest := _DIGESTS.get(column)) is None:
        if isinstance(column, Labels):
            state = sha256(repr(column.levels).encode())
            state.update(column.codes.astype(np.int64).data)
        else:  # there are many NaNs, and which one marks a missing cell depends on the reader
            values = column.values if column.missing is None else np.where(column.missing, np.nan, column.values)
            state = sha256(values.data)
            if column.integers is not None:
                state.update(repr(column.integers.tolist()).encode())
        digest = _DIGESTS[column] = state.digest()
    return digest
