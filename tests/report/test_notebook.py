"""Results show as tables in a notebook, in which users' text stays text."""

import pytest

from riskbound import Monitor, certify, certify_table, certify_threshold, compare

from helpers.loans import FEATURES, fitted, loans

pytestmark = pytest.mark.usefixtures("one_fold")

HOSTILE = "<img src=x onerror=alert(1)>"


def hostile(n, seed):
    return loans(n, seed).replace({"bad": HOSTILE, "cook": HOSTILE})


@pytest.mark.slow
def test_each_result_shows_its_figures_and_escapes_names():
    table, new = hostile(400, 0), hostile(200, 1)
    X, y = new[FEATURES], new.outcome
    run = certify_table(table, model="linear", eps=1, positive=HOSTILE, by="job")
    monitor = Monitor(run)
    status = monitor.update(X, y)
    threshold = certify_threshold(run, X, y, positive=HOSTILE, require="recall>=0.5")
    plain = certify_table(table, model="linear", method=["holdout", "vc"])
    shown = {
        run: run.scorecard["error"],
        plain: plain.certificate,
        run.certificate: run.certificate,
        run.scorecard: run.scorecard["error"],
        monitor: run.certificate,
        status: status.certificate,
        threshold: threshold.scorecard["error"],
    }
    for result, certificate in shown.items():
        html = result._repr_html_()
        assert "<table" in html
        assert "&lt;img" in html
        assert "<img" not in html
        assert certificate.bounded.metric.rounded(certificate.bound) in html


@pytest.mark.slow
def test_a_violated_result_shows_no_figure():
    table = loans(300)
    run = certify_table(table, model="linear")
    with pytest.warns(UserWarning, match="VIOLATED"):
        results = certify_table(table, model=run), certify(run, table[FEATURES], table.outcome)
    for html in (result._repr_html_() for result in results):
        assert "No guarantee" in html
        assert "<table" not in html


def test_a_comparison_and_an_empty_monitor_show_their_verdicts():
    table = loans(300)
    X, y = table[FEATURES], table.outcome
    comparison = compare(fitted(), ["good"] * 300, X, y, metric="error")
    assert "<strong>The challenger is proven better" in comparison._repr_html_()
    assert "no labelled batch" in Monitor(certify(fitted(), X, y))._repr_html_()
