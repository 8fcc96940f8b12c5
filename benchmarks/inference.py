"""What the estimators deliver under known truths: coverage, the size of tests, and bias under Azzalini's designs."""

import pandas as pd

from benchmarks.server import Json, Service, running_service
from estimators.simulation.presets import preset, presets

_NORMAL = {"sigma": 1.3, "rho": 0.5}
# Each model's options, and its parameters beyond those of selection and outcome.
MODELS: dict[str, tuple[Json, Json]] = {
    "heckman": ({"family": "heckman"}, _NORMAL),
    "heckman_two_step": ({"family": "heckman_two_step"}, _NORMAL),
    "heckman_robust": ({"family": "heckman_robust"}, _NORMAL),
    "heckman_t": ({"family": "heckman_t"}, _NORMAL | {"nu": 5}),
    "heckman_skew_normal": ({"family": "heckman_skew_normal"}, _NORMAL | {"skewness": 2.5}),
    "heckman_probit": ({"family": "heckman_probit"}, {"rho": 0.5}),
    "modulated Bernoulli, probit": ({"family": "modulated", "response": "bernoulli"}, {"alpha": 0.5}),
    "modulated Poisson, cloglog": (
        {"family": "modulated", "response": "poisson", "mechanism": "cloglog"},
        {"alpha": 0.5},
    ),
    "copula Clayton, normal": (
        {"family": "copula", "copula": "clayton", "response": "normal"},
        {"sigma": 1.3, "theta": 1},
    ),
    "copula Frank, Poisson": ({"family": "copula", "copula": "frank", "response": "poisson"}, {"theta": 4}),
}


def own_design(name: str) -> Json:
    """A model that is fitted to its own draws."""
    options, derived = MODELS[name]
    parameters = {"selection": {"Intercept": 0.4, "x": 0.5, "w": 1}, "outcome": {"Intercept": 0.5, "x": 0.6}}
    model = options | {"selection": "s ~ x + w", "outcome": "y ~ x"}
    return {
        "covariates": {"x": {"distribution": "normal"}, "w": {"distribution": "normal"}},
        "redraw": True,
        "truth": {"model": model, "parameters": parameters, "derived": derived},
        "sample_sizes": [2000],
    }


def null_design(number: int, hypothesis: str) -> Json:
    """A scenario of Bastos et al., with a hypothesis that is true in it."""
    design = preset(f"generalized_heckman_{number}").narrowed([1000], ["generalized"]).model_dump()
    if hypothesis == "no_selection":
        design["truth"]["parameters"]["correlation"] = {"Intercept": 0, "x1": 0}
    return design | {"hypotheses": {hypothesis: hypothesis}}


NULLS = [(3, "constant_dispersion"), (4, "constant_correlation"), (1, "no_selection")]


def _coverage(service: Service, seed: int) -> None:
    print("| Model | Coverage | Outside 93 to 97% | Not converged |\n" + "| --- " * 4 + "|")
    for name in MODELS:
        result = service.study({"design": own_design(name), "replications": 2000, "seed": seed})[1]
        shares = pd.DataFrame(result["summaries"]).set_index(["equation", "term"]).coverage.dropna() * 100
        outside = ", ".join(f"{key} {share:.1f}" for key, share in shares[~shares.between(93, 97)].items())
        lost = 2000 - result["fits"][0]["n_converged"]
        print(f"| {name} | {shares.min():.1f} to {shares.max():.1f}% | {outside} | {lost} |", flush=True)


def _sizes(service: Service, seed: int) -> None:
    print("\n| Scenario | Hypothesis | LR | Gradient | Wald |\n" + "| --- " * 5 + "|")
    for number, hypothesis in NULLS:
        result = service.study({"design": null_design(number, hypothesis), "replications": 2000, "seed": seed})[1]
        rates = {row["kind"]: f"{row['rejection_rate']:.1%}" for row in result["tests"]}
        print(f"| {number} | `{hypothesis}` | {rates['lr']} | {rates['gradient']} | {rates['wald']} |", flush=True)


def _bias(service: Service, seed: int) -> None:
    print("\n| Preset | Intercept | x | Largest of the others | Not converged |\n" + "| --- " * 5 + "|")
    for name in (name for name in presets() if name.startswith("azzalini")):
        result = service.study({"scenario": name, "replications": 1000, "seed": seed})[1]
        rows = [row for row in result["summaries"] if row["equation"] == "outcome"]
        shown = rows[:2] + sorted(rows[2:], key=lambda row: abs(row["bias"]) / row["empirical_se"])[-1:]
        cells = [f"{row['bias']:.3f} ({row['bias'] / row['empirical_se']:.2f})" for row in shown] + [""]
        print(f"| `{name}` | {' | '.join(cells[:3])} | {1000 - rows[0]['n_converged']} |", flush=True)


def run(seed: int) -> None:
    with running_service() as service:
        for part in (_coverage, _sizes, _bias):
            part(service, seed)
