"""Bounds on what a formula may ask for, set well above real use."""

from dataclasses import dataclass

from estimators.errors import FitError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    code: str

    def check(self, count: int, subject: str, advice: str = "") -> None:
        if count > self.most:
            raise FitError(self.code, f"{subject} exceeds the limit of {self.most:,} {self.unit}. {advice}".strip())


LENGTH = Limit(10_000, "characters", "formula_too_long")
NESTING = Limit(50, "levels of nesting", "formula_too_deep")
TERMS = Limit(1_000, "terms", "too_many_terms")
EXPANSION = Limit(100_000, "terms formed while expanding", "too_many_terms")
INTERACTION = Limit(8, "variables in one interaction", "too_many_terms")
COLUMNS = Limit(1_000, "design columns", "too_many_columns")
LEVELS = Limit(500, "levels in a factor", "too_many_levels")
DISTINCT = Limit(100_000, "distinct numbers to read as a factor", "too_many_levels")
DEGREE = Limit(20, "for a degree", "basis_too_large")
BASIS = Limit(100, "columns in a spline", "basis_too_large")
LIST = Limit(1_000, "values in a list", "list_too_long")
