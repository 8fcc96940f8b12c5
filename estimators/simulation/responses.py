"""The two columns that a draw adds to the covariates, and how a model is made to read them."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from estimators.columns import Column, Numbers
from estimators.equations import parse_equation
from estimators.families.base import Draw
from estimators.formula.syntax import parse_sides
from estimators.formula.terms import Variable
from estimators.models import SelectionModel
from estimators.rows import or_none
from estimators.simulation.design import invalid_design

AnyModel = TypeVar("AnyModel", bound=SelectionModel)


def with_response(formula: str, column: str) -> str:
    quoted = column.replace("\\", "\\\\").replace("`", "\\`")
    left, _ = parse_sides(formula)
    return f"`{quoted}` {formula[formula.index('~', 0 if left is None else left.end) :]}"


def _response(model: SelectionModel, equation: str) -> Variable:
    response = parse_equation(equation, getattr(model, equation), two_sided=True).response
    assert response is not None
    return response


@dataclass(frozen=True)
class Responses:
    """Each column is named as its response is written, as in `log(wage)`. That one also gives `wage` itself."""

    selection: Variable
    outcome: Variable

    @classmethod
    def of(cls, truth: SelectionModel) -> "Responses":
        responses = cls(_response(truth, "selection"), _response(truth, "outcome"))
        if responses.selection.label == responses.outcome.label:
            raise invalid_design("The true model's two formulas need different responses.")
        return responses

    @property
    def level(self) -> str | None:
        node = self.outcome.node
        is_log = node.kind == "call" and node.symbol == "log" and [arg.kind for arg in node.args] == ["name"]
        return node.args[0].symbol if is_log and node.args[0].symbol != self.selection.label else None

    def columns(self, draw: Draw) -> dict[str, Column]:
        outcome, unseen = np.where(draw.selected, draw.outcome, np.nan), or_none(~draw.selected)
        columns: dict[str, Column] = {
            self.selection.label: Numbers(draw.selected.astype(float)),
            self.outcome.label: Numbers(outcome, unseen),
        }
        return columns if self.level is None else columns | {self.level: Numbers(np.exp(outcome), unseen)}

    def read_by(self, model: AnyModel) -> AnyModel:
        """The same model, reading the drawn columns."""
        if _response(model, "selection").key != self.selection.key:
            message = f"A model to fit must have the true model's selection response, '{self.selection.label}'."
            raise invalid_design(message)
        outcome, formula = _response(model, "outcome"), model.outcome
        if outcome.key == self.outcome.key:
            formula = with_response(formula, self.outcome.label)
        elif outcome.columns.isdisjoint({self.outcome.label, self.level}):
            message = f"The outcome '{outcome.label}' is not made from the true model's, '{self.outcome.label}'."
            raise invalid_design(message)
        selection = with_response(model.selection, self.selection.label)
        return model.model_copy(update={"selection": selection, "outcome": formula, "selected_value": None})
