import pytest

from estimators import mroz
from service.schemas.checks import Check
from tests.live_server import EXAMPLE_LOG_LIKELIHOOD, MODEL


@pytest.fixture(scope="module")
def check(server):
    frame = mroz()
    frame["status"] = frame.lfp.map({1: "employed", 0: "at home"})
    frame["coded"], frame["years at school"] = 2 - frame.lfp, frame.educ
    frame["patchy"], frame["idle"] = frame.exper.mask(frame.index < 40), (frame.lfp == 0) & (frame.age > 55)
    data = {"dataset": server.upload(frame.to_csv(index=False))["id"]}

    def check(inference=None, **changes):
        answer = server.http.post("/v1/checks", json={"data": data, "model": MODEL | changes, "inference": inference})
        assert answer.status_code == 200, answer.text
        return Check.model_validate_json(answer.content)

    return check


def codes(answer):
    return [problem.code for problem in answer.problems]


def test_the_rows_and_terms_are_those_of_the_fit(server, check):
    changes = {"outcome": "lwage ~ patchy + C(city)", "subset": "age < 55", "weights": "kids618"}
    answer, frame = check(**changes), mroz().query("age < 55")
    weighted = frame[frame.kids618 > 0]
    assert (answer.can_fit, answer.corrected_request, codes(answer)) == (True, None, ["rows_dropped"])
    assert (answer.rows.n_total, answer.rows.n_outside_subset) == (753, 753 - len(frame))
    assert [(rows.reason, rows.n, rows.first_rows[0]) for rows in answer.rows.dropped] == [
        ("rows where the weight 'kids618' is 0", len(frame) - len(weighted), 1),
        ("rows with no 'patchy' for `outcome`", (weighted.index < 40).sum(), 2),
    ]
    columns = mroz().assign(patchy=mroz().exper.mask(mroz().index < 40)).to_csv(index=False)
    result = server.fit({"data": {"dataset": server.upload(columns)["id"]}, "model": MODEL | changes})["result"]
    counts = [result["diagnostics"][name] for name in ("n", "n_selected", "n_dropped")]
    assert counts == [answer.rows.n_used, answer.rows.n_selected, answer.rows.n_dropped]
    terms = [(equation, term) for equation, terms in answer.terms.items() for term in terms]
    assert terms == [(row["equation"], row["term"]) for row in result["coefficients"]]


def test_every_mistake_is_named_at_once_and_the_corrected_request_fits(server, check):
    answer = check(
        selection=MODEL["selection"].replace("lfp", "status").replace("nwifeinc", "NWIFEINC"),
        outcome="ln(wage) ~ years_at_school + expr + exper^2",
        dispersion="wage ~ 1",
        subset="age > 0 and city = city",
        inference={"cluster": "Age"},
    )
    assert not answer.can_fit
    assert sorted(codes(answer)) == sorted(
        ["unknown_column"] * 4
        + ["formula_syntax"] * 2
        + ["invalid_term", "unknown_function", "unexpected_response", "selected_value_needed"]
    )
    corrected = answer.corrected_request
    assert corrected.model.outcome == "log(wage) ~ `years at school` + exper + I(exper^2)"
    assert (corrected.model.selected_value, corrected.inference.cluster) == ("employed", "age")
    result = server.fit(corrected.model_dump())["result"]
    assert result["diagnostics"]["log_likelihood"] == pytest.approx(EXAMPLE_LOG_LIKELIHOOD, abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "code", "corrected"),
    [
        ({"selection": "coded ~ age + kids5"}, "selected_value_needed", {"selected_value": 1}),
        (
            {"selection": "status ~ age", "selected_value": "emplyed"},
            "unknown_selected_value",
            {"selected_value": "employed"},
        ),
        ({"selection": "coded ~ kids5", "outcome": "age ~ educ"}, "selected_value_needed", None),
        ({"outcome": "lwage ~ kids6"}, "unknown_column", None),
        ({"outcome": "lwage ~ educ + lfp"}, "selection_response_as_term", None),
        ({"outcome": "lwage ~ educ +"}, "formula_syntax", None),
        ({"selection": "lfp ~ hours"}, "separation", None),
        ({"weights": "Educ"}, "unknown_column", {"weights": "educ"}),
        ({"correlation": "city"}, "formula_syntax", {"correlation": "~ city"}),
    ],
)
def test_only_an_evident_correction_is_made(check, changes, code, corrected):
    answer = check(**changes)
    assert (answer.can_fit, codes(answer)) == (False, [code])
    found = answer.corrected_request and answer.corrected_request.model.model_dump(include=corrected)
    assert found == corrected


def test_an_error_in_one_equation_does_not_hide_anothers(check):
    answer = check(outcome="lwage ~ log(kids5)", dispersion="~ C(age > 0)")
    assert (codes(answer), answer.rows) == (["not_finite", "single_level"], None)


def test_warnings_leave_a_request_fit_to_send(check):
    answer = check(
        selection="lfp ~ educ + kids5 + idle",
        outcome="I(hours > 1500) ~ educ + `years at school`",
        subset="status != 'at hom' | age > 0",
        weights="age",
        inference={"covariance": "hessian"},
    )
    expected = {"unknown_level", "aliased_term", "binary_outcome", "covariance_ignores_sampling", "separation"}
    assert (answer.can_fit, set(codes(answer))) == (True, expected)
    assert answer.corrected_request.inference.covariance == "robust"
    assert answer.corrected_request.model.subset == 'status != "at home" | age > 0'
