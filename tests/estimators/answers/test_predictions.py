import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from estimators import FitError, average, effects, fit, predict
from tests.estimators.contract.cases import CASES

MODEL = {
    "family": "heckman",
    "selection": "lfp ~ educ + age + I(age^2) + home + nwifeinc + kids5",
    "outcome": "log(wage) ~ educ + poly(exper, 2) + home + kids",
}


@pytest.fixture
def data(mroz):
    return mroz.assign(home=np.select([mroz.city == 1, mroz.unem > 9], ["city", "town"], "village"))


def test_gaussian_quantities_are_the_textbook_formulas():
    case = next(case for case in CASES if case.name == "generalized")
    frame = case.draw(800)
    result = fit(frame, case.model)
    b, columns = result.to_frame().estimate, frame.assign(Intercept=1.0)
    m, mu, log_sigma, z = (columns[b[name].index] @ b[name] for name in case.truth)
    sigma, rho, p, mills = np.exp(log_sigma), np.tanh(z), norm.cdf(m), norm.pdf(m) / norm.cdf(m)
    mean, variance = mu + rho * sigma * mills, sigma**2 * (1 - rho**2 * mills * (mills + m))
    level = np.exp(mu + sigma**2 / 2)
    expected = {
        "selection_probability": p,
        "selection_index": m,
        "outcome_index": mu,
        "dispersion_index": log_sigma,
        "dependence_index": z,
        "sigma": sigma,
        "rho": rho,
        "lambda": rho * sigma,
        "inverse_mills_ratio": mills,
        "outcome_mean": mu,
        "outcome_mean_selected": mean,
        "outcome_mean_unselected": mu - rho * sigma * norm.pdf(m) / norm.sf(m),
        "outcome_mean_filled": p * mean,
        "outcome_variance": sigma**2,
        "outcome_variance_selected": variance,
        "outcome_variance_filled": p * variance + p * (1 - p) * mean**2,
        "level_mean": level,
        "level_mean_selected": level * norm.cdf(m + rho * sigma) / p,
        "level_mean_filled": level * norm.cdf(m + rho * sigma),
    }
    pd.testing.assert_frame_equal(predict(result, frame, *expected, intervals=False), pd.DataFrame(expected), rtol=1e-9)


def test_a_row_is_predicted_alone_as_it_is_among_the_rest(data, wage_model):
    result = fit(data, MODEL | {"family": wage_model["family"]})
    whole = predict(result, data, "outcome_mean_selected")
    for rows in (slice(7, 8), slice(0, 10)):
        pd.testing.assert_frame_equal(predict(result, data[rows], "outcome_mean_selected"), whole[rows])


def test_an_unseen_level_or_a_missing_value_is_null_and_named(data):
    rows = data[:3].assign(home=["city", "island", "town"], age=[40, 40, None])
    with pytest.warns(UserWarning, match="island|'age' is missing") as caught:
        found = predict(fit(data, MODEL), rows, "outcome_mean", "selection_probability", intervals=False)
    assert found.notna().to_numpy().tolist() == [[True, True], [False, False], [True, False]]
    assert all(any(cause in str(each.message) for each in caught) for cause in ("island", "'age' is missing"))


def test_a_quantity_needs_only_the_columns_of_its_own_equations(data):
    result = fit(data, MODEL)
    rows = data[["educ", "exper", "home", "kids"]]
    assert predict(result, rows, "outcome_mean").notna().all().all()
    with pytest.raises(FitError, match="age"):
        predict(result, rows, "outcome_mean_selected")


def test_an_aliased_or_separating_term_leaves_predictions_as_they_are(data):
    clean = predict(fit(data, MODEL), data, "outcome_mean_selected")
    twice = data.assign(copy=2 * data.educ)
    found = predict(fit(twice, MODEL | {"outcome": MODEL["outcome"] + " + copy"}), twice, "outcome_mean_selected")
    pd.testing.assert_frame_equal(found, clean, rtol=1e-6)

    flagged = data.assign(sure=(data.index < 20) * 1)
    result = fit(flagged, MODEL | {"selection": MODEL["selection"] + " + sure"})
    chances = predict(result, flagged, "selection_probability")
    assert chances.selection_probability[:20].to_numpy() == pytest.approx(1, abs=1e-6)
    assert chances[20:].notna().all().all()


def test_levels_are_refused_where_exp_does_not_undo_the_transform(data):
    with pytest.raises(FitError, match="sqrt"):
        predict(fit(data, MODEL | {"outcome": "sqrt(wage) ~ educ"}), data, "level_mean")


def test_a_logged_outcome_comes_back_in_levels_beside_the_observed_mean(shared):
    meps = pd.read_csv(shared / "data" / "meps2001.csv")
    terms = "age + female + educ + blhisp + totchr + ins"
    result = fit(
        meps, {"family": "heckman", "selection": f"dambexp ~ {terms} + income", "outcome": f"lnambx ~ {terms}"}
    )
    for quantity, expected in {"level_mean_selected": 1985, "level_mean_smeared": 1835}.items():
        (found,) = average(result, meps, quantity, over="selected").averages
        assert (found.estimate, found.observed_mean) == pytest.approx((expected, 1647), abs=0.5)


def test_factors_and_dummies_change_by_steps_and_numbers_have_one_slope(data):
    result, quantity = fit(data, MODEL), "outcome_mean_filled"

    def mean(**columns):
        return predict(result, data.assign(**columns), quantity)[quantity].mean()

    found = {(e.variable, e.kind, e.to): e.estimate for e in effects(result, data, quantity).effects}
    expected = {("home", "discrete", to): mean(home=to) - mean(home="city") for to in ("town", "village")}
    expected["kids", "discrete", "1"] = mean(kids=1) - mean(kids=0)
    for name in ("educ", "exper", "age", "nwifeinc", "kids5"):
        expected[name, "slope", None] = (mean(**{name: data[name] + 1e-3}) - mean(**{name: data[name] - 1e-3})) / 2e-3
    assert found == pytest.approx(expected, rel=1e-5)


def test_averages_are_weighted_by_group_on_a_grid_and_contrasted(data):
    data = data.assign(p=np.random.default_rng(0).uniform(0.5, 3, len(data)))
    result, quantity = fit(data, MODEL | {"weights": "p"}), "selection_probability"
    found = average(result, data, quantity, at={"educ": [12, 16]}, by=["city"], contrasts="first")
    for cell in found.averages:
        rows = data[data.city == int(cell.group["city"])].assign(**cell.at)
        expected = np.average(predict(result, rows, quantity)[quantity], weights=rows.p)
        assert (cell.n, cell.estimate) == (len(rows), pytest.approx(expected))
    estimates = np.array([cell.estimate for cell in found.averages])
    assert [contrast.estimate for contrast in found.contrasts] == pytest.approx(estimates[1:] - estimates[0])


def test_a_population_average_says_which_covariate_it_lacks(data):
    data = data.assign(exper=data.exper.where(data.lfp == 1))
    result = fit(data, MODEL)
    with pytest.raises(FitError, match="'exper' is missing"):
        average(result, data, "outcome_mean")
    assert average(result, data, "outcome_mean", over="selected").averages[0].n == 428


@pytest.mark.parametrize("name", ["generalized", "two_step", "probit", "probit-logit"])
def test_delta_method_errors_agree_with_refitting_resampled_rows(name):
    """The covariates are taken as fixed, so each refit is averaged over the original rows."""
    case = next(case for case in CASES if case.name == name)
    frame, quantity, random = case.draw(2000, seed=4), "outcome_mean_selected", np.random.default_rng(1)
    result, both = fit(frame, case.model), pd.concat([frame.assign(x=frame.x + step) for step in (1e-3, -1e-3)])
    draws = []
    for _ in range(200):
        refit = fit(frame.sample(frac=1, replace=True, random_state=random), case.model)
        up, down = predict(refit, both, quantity, intervals=False).to_numpy().reshape(2, -1).mean(axis=1)
        draws.append([(up + down) / 2, (up - down) / 2e-3])
    found = average(result, frame, quantity).averages[0], effects(result, frame, quantity, variables=["x"]).effects[0]
    assert [each.std_error for each in found] == pytest.approx(np.std(draws, axis=0), rel=0.17)


def test_other_data_are_refused(data):
    with pytest.raises(FitError, match="not the data"):
        average(fit(data, MODEL), data[1:], "outcome_mean")


@pytest.mark.parametrize("family", ["heckman", "heckman_two_step"])
@pytest.mark.parametrize("weighting", ["survey", "frequency"])
def test_sampled_covariates_give_the_error_of_resampling_everything(family, weighting):
    frame, random = CASES[0].draw(1500, seed=4), np.random.default_rng(1)
    frame = frame.assign(p=random.integers(1, 4, len(frame)), cluster=np.argsort(np.argsort(frame.x)) // 5)
    model, quantity = CASES[0].model | {"family": family, "weights": "p"}, "outcome_mean_filled"
    if weighting == "survey":
        result, options = fit(frame, model, {"cluster": "cluster"}), {}
    else:
        result, options = fit(frame, model | {"weight_type": "frequency"}), {"covariates": "sampled"}
    draws = []
    for _ in range(300):
        by_cluster = frame.p * random.multinomial(300, np.full(300, 1 / 300))[frame.cluster]
        rows = frame.assign(p=by_cluster if weighting == "survey" else random.poisson(frame.p))
        refit = fit(rows, model)
        own = average(refit, rows, quantity, covariates="fixed").averages[0]
        draws.append([own.estimate, effects(refit, rows, quantity, variables=["w"]).effects[0].estimate])
    mean = average(result, frame, quantity, **options)
    slope = effects(result, frame, quantity, variables=["w"], covariates="sampled").effects[0]
    assert (mean.averages[0].std_error, slope.std_error) == pytest.approx(np.std(draws, axis=0), rel=0.12)
    if weighting == "survey":
        assert average(result, frame, quantity, covariates="fixed").averages[0].std_error < 0.9 * np.std(draws, 0)[0]
    assert mean.averages[0].observed_mean == pytest.approx(np.average(frame.y.fillna(0), weights=frame.p))


def test_what_has_no_value_says_why(data):
    dollars = data.assign(pay=1000 * data.wage)
    result = fit(dollars, MODEL | {"outcome": "pay ~ educ + C(kids5)"})
    with pytest.warns(UserWarning, match="not a logarithm"):
        assert predict(result, dollars, "level_mean").level_mean.isna().all()
    with pytest.raises(FitError, match=r"this point of `at`.* is '7'"):
        average(result, dollars, "outcome_mean", at={"kids5": 7})
