import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from riskbound import Attack, certify_table, load_run
from riskbound.options import policy
from riskbound.options.declaration import declare_list
from riskbound.options.groups import CertifyOptions
from riskbound.runs.policy import source_under_policy

from helpers.answers import answers


def written(text, path="policy.toml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")
    return path


def options_under(text, path="policy.toml", **given):
    return source_under_policy({"config": written(text, path), **given}, None)[0].request.options


def test_a_policy_gives_what_the_same_flags_give(command):
    answers().to_csv("a.csv", index=False)
    written('predictions = "answer"\npositive = 1\nrequire = ["recall>=0.9"]\nmax-error = 0.06')
    flags = "--predictions answer --positive 1 --require recall>=0.9 --max-error 0.06"
    status, out, _ = command("certify", "a.csv", "--json", "--config", "policy.toml")
    usual_status, usual_out, _ = command("certify", "a.csv", "--json", *flags.split())
    record = json.loads(out)
    assert record.pop("policy")["options"]["max-error"] == 0.06
    assert status == usual_status == 1
    assert record | {"command": ""} == json.loads(usual_out) | {"command": ""}


def test_the_command_line_overrules_even_with_a_default(command):
    answers().to_csv("a.csv", index=False)
    written(
        'predictions = "answer"\nseed = 7\nconfidence = 0.8\npositive = 1\ntwo-sided = true\n'
        'require = ["recall>=0.99"]'
    )
    flags = "--seed", 0, "--confidence", 0.95, "--no-two-sided", "--positive", 1
    flags += "--require", "recall>=0.5"
    status, out, _ = command("certify", "a.csv", "--json", "--config", "policy.toml", *flags)
    record = json.loads(out)
    assert (status, record["seed"], record["confidence_level"]) == (0, 0, 0.95)
    assert record["goal"]["two_sided"] is False
    assert [each["requirement"] for each in record["requirements"]] == ["recall>=0.5"]
    assert record["policy"]["overruled"] == ["seed", "confidence", "two-sided", "require"]


def test_arguments_overrule_in_python():
    written('predictions = "answer"\nconfidence = 0.8\nmodel = "linear"')
    with pytest.raises(ValueError, match=r"In policy\.toml, predictions and model: "):
        certify_table(answers(), config="policy.toml")
    run = certify_table(answers(), config="policy.toml", model="auto", confidence_level=0.95)
    assert run.certificate.confidence_level == 0.95


def test_an_attack_overrules_the_policys_attacker():
    attack = Attack(0.5)
    source, origin = source_under_policy({"config": written("eps = 1\nnorm = 2")}, attack)
    assert (source.request.attack, origin.overruled) == (attack, ["eps", "norm"])


def test_paths_start_at_the_policy_and_names_stay():
    written("g\n1\n", "rules/people.csv")
    text = 'model = "linear"\ntest = "../t.csv"\ngroups = "people.csv"\nout = "run"\njunit = "/j"'
    asked = options_under(text, "rules/policy.toml", summary="s.md")
    paths = [Path(each) for each in (asked.test, asked.groups, asked.out, asked.junit)]
    assert paths == list(map(Path, ["rules/../t.csv", "rules/people.csv", "rules/run", "/j"]))
    assert (asked.model, asked.summary) == ("linear", "s.md")
    asked = options_under('groups = "patient"\ntest = "wine"', "rules/policy.toml")
    assert (asked.groups, asked.test) == ("patient", "wine")


def test_a_model_in_the_working_directory_does_not_stand_in():
    written("{}", "model.json")
    with pytest.raises(ValueError, match=r"model: There is no model rules.model\.json"):
        options_under('model = "model.json"', "rules/policy.toml")


def test_toml_tables_and_lists_stand_for_typed_text():
    asked = options_under(
        '\ufefffeature_range = [0, 255]\ndrop = ["a,b", 3]\ncost = {bad = 5, good = 1}\n'
        'fixed = "x, y"\n[move]\nincome = "0:20"\nage = 2'
    )
    assert (asked.feature_range, asked.drop, asked.fixed) == ([0, 255], ("a,b", "3"), ("x", "y"))
    assert (asked.cost, asked.move) == (("bad=5", "good=1"), ("income=0:20", "age=2"))


def test_a_newly_declared_option_is_a_key(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Wider(CertifyOptions):
        signed_by: tuple = declare_list("NAMES", "Who signs.")

    monkeypatch.setattr(policy, "CertifyOptions", Wider)
    found = policy.read_policy(Path(written('signed-by = ["a", "b"]')), lambda *_: False)
    assert Wider(**found.options).signed_by == ("a", "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_eror = 0.1", "no option 'max_eror'. Did you mean max-error?"),
        ("random_state = 1", "Did you mean seed?"),
        ("[certify]\nseed = 1", "under no [heading]"),
        ("max-error = 0.1\nmax_error = 0.2", "max-error and max_error are the same"),
        ('config = "other.toml"', "config cannot be set"),
        ('seed = "1"', "seed takes a whole number"),
        ("seed = true", "seed takes a whole number"),
        ("confidence = true", "confidence takes a number"),
        ("abstain = 1", "abstain takes true or false"),
        ("require = 0.8", "require takes a list"),
        ("require = {recall = 0.8}", "require takes a list"),
        ('label = ["a"]', "label takes one value"),
        ("out = 3", "out takes a path"),
        ("require = recall>=0.8", "That line is: require = recall"),
        ("seed = 1\nconfidence = 95", ", confidence: "),
        ("max-error = 5", ", max-error: "),
        ('require = ["recal>=0.8"]\nseed = 1', ", require: Unknown metric"),
        ('method = "holdot"', ", method: "),
        ('model = "lineer"', ", model: "),
        ('eps = "0.1sdd"', ", eps: "),
        ("eps = 1\nnorm = 3", ", norm: "),
        ('move = ["income"]', ", move: "),
        ('percent = "point"', ", percent: "),
        ('attacker = "bad"', ", attacker: "),
        ('metrics = ["coverage"]', ", metrics: "),
        ("tries = 3", ", tries: "),
        ('require = ""', "needs a value"),
        ('time = ""', "needs a value"),
        ('tries = 0\nledger = "l"', ", tries: "),
        ('eps = 1\nseed = 2\nmove = ["a=1"]', ", eps and move: "),
        ('abstain = true\nrequire = "error<=0.1"\npositive = "a"', "abstain, require and positive"),
    ],
)
def test_a_faulty_policy_is_refused_by_its_key_before_the_data_are_read(text, message):
    with pytest.raises(ValueError, match=r"policy\.toml") as refusal:
        certify_table("absent.csv", config=written(text))
    assert message in str(refusal.value)


def test_a_fault_of_the_caller_is_not_blamed_on_the_policy():
    with pytest.raises(ValueError, match=r"^The confidence level"):
        options_under("seed = 1", confidence=95)


@pytest.mark.slow
def test_a_run_records_its_policy():
    text = 'predictions = "answer"\nout = "run"\nseed = 3\n'
    certify_table(answers(), config=written(text), seed=4)
    assert load_run("run").record["policy"] == {
        "name": "policy.toml",
        "sha256": hashlib.sha256(text.encode()).hexdigest(),
        "options": {"predictions": "answer", "out": "run", "seed": 3},
        "overruled": ["seed"],
    }
