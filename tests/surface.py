"""What programs can rely on. Run against a release, it prints that release's surface.json."""

import contextlib
import inspect
import io
import json

import typer

import riskbound
from riskbound.cli import app, main

TWO_CLASSES = "wine --classes class_0,class_1"
COMMANDS = [
    f"certify {TWO_CLASSES} --model sparse --eps 0.1sd --test wine --max-error 0.01 --out run",
    "verify run wine",
    f"sweep {TWO_CLASSES} --eps 5% --n 50 --draws 2",
    f"diagnose {TWO_CLASSES} --rounds 2 --C 1 --gamma 0.1",
    "reproduce limit --quick",
]


def arguments(function):
    """Each with its position or `keyword`, and its default."""
    return {
        each.name: [
            "keyword" if each.kind is each.KEYWORD_ONLY else position,
            "required" if each.default is each.empty else repr(each.default),
        ]
        for position, each in enumerate(inspect.signature(function).parameters.values())
    }


def member(thing):
    # Of an Attack, only the constructor is public.
    if not inspect.isclass(thing) or thing is riskbound.Attack:
        return arguments(thing)
    found = {name: {} for name in getattr(thing, "__dataclass_fields__", ())}
    for owner in (each for each in thing.__mro__[::-1] if each.__module__.startswith("riskbound")):
        for name in vars(owner):
            value = getattr(thing, name, None)
            found[name] = arguments(value) if inspect.isroutine(value) and name[0] != "_" else {}
    found = {name: each for name, each in found.items() if name[0] != "_" and name[:4] != "set_"}
    is_built_by_users = hasattr(thing, "fit") or hasattr(thing, "plot") or hasattr(thing, "sample")
    return found | ({"()": arguments(thing)} if is_built_by_users else {})


def keys(value):
    if isinstance(value, list):
        return {key: each for item in value for key, each in keys(item).items()}
    return {key: keys(each) for key, each in value.items()} if isinstance(value, dict) else {}


def printed(command):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        main([*command.split(), "--json"])
    return keys(json.loads(out.getvalue()))


def fitted_attributes():
    from sklearn.datasets import load_iris

    models = [
        riskbound.CertifiedClassifier(riskbound.RobustLinearSVC()),
        riskbound.LobagClassifier(param_grid={}, n_estimators=2),
        riskbound.RobustLinearClassifier(),
        riskbound.RobustLinearSVC(),
    ]
    return {
        type(each).__name__: {name: {} for name in vars(each) if name[0] != "_"}
        for each in (model.fit(*load_iris(return_X_y=True)) for model in models)
    }


def surface():
    """It writes a run into the current folder."""
    names = {
        f"{module.__name__}.{name}": member(getattr(module, name))
        for module in (riskbound, riskbound.bounds, riskbound.generators)
        for name in module.__all__
    }
    flags = {
        name: {
            flag: [each.required, repr(each.default), bool(each.multiple)]
            for each in command.params
            for flag in (*each.opts, *each.secondary_opts)
        }
        for name, command in typer.main.get_command(app).commands.items()
    }
    found = {each.split()[0]: printed(each) for each in COMMANDS}
    found["certificate.json"] = keys(riskbound.load_run("run").record)
    return {"names": names, "fitted": fitted_attributes(), "flags": flags, "json": found}


if __name__ == "__main__":
    lines = (
        f"{json.dumps(f'{part}: {name}')}: {json.dumps(value)}"
        for part, values in surface().items()
        for name, value in values.items()
    )
    print("{", ",\n".join(lines), "}", sep="\n")  # noqa: T201
