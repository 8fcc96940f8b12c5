"""Tables and plots."""

import csv
import io
from html.parser import HTMLParser

import pytest
import vl_convert

from estimators import FitError, diagnose, envelope, fit, sensitivity, tabulate

HOSTILE = "=1+<b>&_%|\\input{x}"


@pytest.fixture
def fits(mroz, wage_model):
    return fit(mroz, wage_model), fit(mroz, wage_model | {"outcome": "log(wage) ~ educ + city"})


def test_a_table_lines_fits_up_by_equation_and_term(fits):
    lines = [line.split() for line in tabulate(*fits, titles=["A", "B"], equations=["outcome"]).splitlines()]
    first, second = (each.to_frame().loc["outcome"] for each in fits)
    place = next(k for k, line in enumerate(lines) if line[0] == "educ")
    assert lines[0] == ["A", "B"]
    assert lines[place] == ["educ", *(f"{each.estimate.educ:.3f}***" for each in (first, second))]
    assert lines[place + 1] == [f"({each.std_error.educ:.3f})" for each in (first, second)]
    assert ["city", f"{second.estimate.city:.3f}"] in lines


def test_csv_keeps_every_digit_and_makes_no_formula(fits):
    text = tabulate(*fits, format="csv", titles=[HOSTILE, " @cmd"], labels={"educ": "-2+3"})
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [float(row["estimate"]) for row in rows[:5]] == [row.estimate for row in fits[0].coefficients[:5]]
    assert {row["title"] for row in rows} == {"'" + HOSTILE, "' @cmd"}
    assert {row["label"] for row in rows if row["term"] == "educ"} == {"'-2+3"}


def test_a_name_stays_text_in_every_markup(fits):
    options = {"titles": [HOSTILE, "two\nlines"], "labels": {"educ": HOSTILE}}
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(tabulate(*fits, format="html", **options))
    assert "b" not in tags
    assert texts.count(HOSTILE) == 3
    latex = tabulate(*fits, format="latex", **options)
    assert latex.count(r"=1+\textless{}b\textgreater{}\&\_\%\textbar{}\textbackslash{}input\{x\}") == 3
    markdown = tabulate(*fits, format="markdown", **options)
    assert markdown.splitlines()[0] == r"|  | =1+\<b\>\&\_%\|\\input\{x\} | two lines |"


def test_a_misspelt_equation_is_refused(fits):
    with pytest.raises(FitError, match="Did you mean 'outcome'"):
        tabulate(*fits, equations=["outcomes"])


def test_every_plot_is_drawn_by_vega_lite(mroz, fits):
    plots = diagnose(fits[0], mroz).plots | {"envelope": envelope(fits[0], mroz, replications=19).plot}
    plots |= sensitivity(fits[0], mroz, estimand={"coefficient": "outcome:educ"}, alternatives=["heckman_t"]).plots
    assert len(plots) == 7
    for plot in plots.values():
        picture = vl_convert.vegalite_to_svg(plot)
        assert plot["title"] in picture
        assert picture.count("<path") > 4
        assert "NaN" not in picture


def test_an_envelope_holds_the_residuals_that_diagnostics_give(mroz, fits):
    """One is in closed form, and the other by quadrature."""
    points = envelope(fits[0], mroz, replications=19).points
    found = diagnose(fits[0], mroz).quantile_residuals[mroz.lfp == 1]
    assert (points[0].observed, points[-1].observed) == pytest.approx((min(found), max(found)), rel=1e-8)
