"""All that `riskbound certify` does, as one function."""

from contextlib import ExitStack
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

from riskbound.certification.selection.named_models import MODELS
from riskbound.data import Data, Schema, Source
from riskbound.data.classes import require_same_classes
from riskbound.options import option
from riskbound.options.groups import CertifyOptions
from riskbound.options.spelling import PYTHON_NAMES
from riskbound.parallel import using_workers
from riskbound.records.gate import PolicyOrigin
from riskbound.report import gate
from riskbound.runs import pipeline
from riskbound.runs.draft import Draft
from riskbound.runs.folder import require_room
from riskbound.runs.policy import source_under_policy
from riskbound.runs.run import Run
from riskbound.runs.sources.source import Certifiable, ModelSource
from riskbound.runs.tables import opened_table
from riskbound.runs.tries.account import as_one_try
from riskbound.runs.verdict_files import (
    remove_earlier_verdicts,
    require_room_for_gate,
    write_verdicts,
)
from riskbound.stages import begin, remark, remark_on_table

_SYNONYMS = {python: flag for flag, python in PYTHON_NAMES.items()} | {"attack_norm": "norm"}


class _Default(str):
    """A default that can be told from the caller's equal text, which would overrule a policy."""


_AUTO = _Default("auto")


def certify_table(data: Any, *, label: Any = None, model: Any = _AUTO, **options: Any) -> Run:
    """Prove how often a model can be wrong on new rows like a table's.

    This is the command `riskbound certify` as a function.

    Parameters
    ----------
    data : path or frame
        A file, a pandas, polars or Arrow frame, or one of the built-in tables "breast-cancer",
        "digits" and "wine".
    label : str, optional
        The column of classes or numbers to predict. By default it is the last column that the model
        does not read.
    model : str, estimator, path or Run, default="auto"
        What to certify. A name such as "auto", "linear" or "trees", or an unfitted estimator, is
        trained on some of the rows. A fitted estimator, a model's file, a `Run` or a run's folder
        must never have seen the rows.
    **options
        The command's options, with underscores for dashes, such as `eps="0.1sd"`,
        `require="recall>=0.8"`, `groups="patient"`, `max_error=0.1` or `out="run"`. A list may
        stand for items with commas, and a dict for `move` and `cost`. An `Attack`, as `attack`, may
        stand for all of the attacker's options. `confidence_level`, `random_state`, `n_jobs`,
        `costs` and `attack_norm` are understood too. `config` names a policy file with further
        options. An option that is given here, and is not None, overrules the policy.

    Returns
    -------
    Run
        The model and its guarantees. Where the command would exit with status 1, the run has not
        `passed`.

    Raises
    ------
    ValueError
        Where the command would exit with status 2.

    References
    ----------
    docs/commands.md lists the options.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from riskbound import certify_table
    >>> table = load_breast_cancer(as_frame=True).frame
    >>> run = certify_table(table, label="target", model="linear", eps="0.1sd", max_error=0.2)
    >>> run.passed, run.certificate.quantity
    (True, 'robust_error')
    >>> run.report("report.html")
    """
    remove_earlier_verdicts(options)
    attack = options.pop("attack", None)
    named = {"label": label, "model": None if model is _AUTO else model, **_by_option_name(options)}
    # Where the rows are verified changes no result, so nothing that is stored learns of it.
    scheduler = CertifyOptions(scheduler=named.pop("scheduler", None)).scheduler
    given = {name: value for name, value in named.items() if value is not None}
    source, policy = source_under_policy(given, attack)
    asked = source.request.options
    inputs = _inputs(data, asked)
    require_room_for_gate(asked, inputs)
    require_room(asked.out, asked.force, inputs)

    with using_workers(asked.n_jobs(0, are_threads=True), scheduler):
        return _certified(data, source, policy)


def _certified(data: Any, source: ModelSource, policy: PolicyOrigin | None) -> Run:
    """Read the table, certify the source's model on it, and write what was asked for."""
    asked = source.request.options
    with ExitStack() as stack:
        table = stack.enter_context(opened_table(data))
        begin("Reading the data")
        rows = source.read(table)
        remark_on_table(rows.notes)
        prepared = source.certifiable(table, rows)
        prepared = prepared._replace(
            spec=replace(prepared.spec, tries=asked.tries or 1),
            provenance=replace(prepared.provenance, policy=policy),
        )
        read_test = None
        if asked.test is not None:
            test = stack.enter_context(opened_table(asked.test))
            read_test = partial(_test_rows, source, test, prepared)
        certify = partial(pipeline.certify, *prepared, read_test=read_test)
        draft = certify() if asked.ledger is None else as_one_try(certify, table, prepared)

    run = Run(draft)
    positive = run.certificate.positive
    if positive is not None and asked.positive is None and prepared.provenance.earlier is None:
        remark(f"The positive class is {positive}. For another, pass {option('positive')}.")
    if asked.out is not None:
        run.save(asked.out, asked.force)
    _write_for_ci(draft, asked)
    return run


def _inputs(data: Any, asked: CertifyOptions) -> list[Any]:
    """List what the certification reads, of which any may be a path."""
    model = asked.model
    is_named = isinstance(model, str) and model in MODELS
    stored_model = None if is_named else getattr(model, "folder", model)
    return [data, asked.test, asked.groups, asked.config, stored_model]


def _write_for_ci(draft: Draft, asked: CertifyOptions) -> None:
    """Write the summary and the JUnit file, if they were asked for."""
    layouts = {asked.summary: gate.markdown, asked.junit: gate.junit_xml}
    record = draft.shown_record
    write_verdicts({path: lay_out(record) for path, lay_out in layouts.items() if path is not None})


def _by_option_name(given: dict[str, Any]) -> dict[str, Any]:
    """Key arguments by the command's names for them, and refuse any that is unknown or doubled."""
    known = [declared.name for declared in fields(CertifyOptions)]
    options = {}
    for argument, value in given.items():
        name = _SYNONYMS.get(argument, argument)
        if name not in known:
            close = get_close_matches(argument, [*known, *_SYNONYMS, "attack"], n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            if argument == "level":
                hint = " Give the level as interval= or sets=."
            raise TypeError(f"certify_table has no option {argument!r}.{hint}")
        if name != argument and name in given:
            raise TypeError(f"Give either {name} or {argument}: they are the same option.")
        options[name] = value
    return options


def _test_rows(source: ModelSource, test: Source, prepared: Certifiable, schema: Schema) -> Data:
    """Read the test table with these columns, and refuse one whose classes are not the data's."""
    rows = source.read_test(test, schema, prepared.provenance.is_as_read)
    remark_on_table(rows.notes)
    if not rows.is_regression:
        require_same_classes(rows.y, prepared.data.y, str(test))
    return rows
