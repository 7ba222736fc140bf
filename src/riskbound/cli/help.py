"""A command's help: its options under headings, and examples."""

from typing import Any

from riskbound.cli.arguments import StrictCommand

HEADINGS = {
    "What to prove": "positive threshold require cost prevalence abstain metrics two-sided by "
    "margin metric max-error confidence",
    "Intervals and sets": "interval tolerance cap sets each-class",
    "The attacker": "eps move attacker norm feature-range fixed whole limits effort as-certified",
    "The model": "model model-classes challenger-classes champion-classes method predictions "
    "scores proven",
    "How production runs a model's file": "rounds missing model-categories first-index absent",
    "Rows and columns": "label classes drop categorical groups time time-format test seed assume "
    "withdraw",
    "Reading the file": "separator decimal encoding header sheet percent keep-footer keep-case",
    "A gate in CI": "config tries ledger summary junit",
    "The report": "title owner period",
    "Output and cores": "out force keep examples json jobs scheduler help",
}
EXAMPLES = {
    "certify": (
        "breast-cancer --eps 0.1sd",
        "loans.csv --positive bad --require 'recall>=0.7' --out run",
        "loans.csv --move income=0:5000 --move job=any --attacker bad",
        "houses.csv --label price --interval 0.9 --eps 0.1sd",
        "holdout.csv --model model.json --max-error 0.1",
        "holdout.csv --config policy.toml --junit gate.xml",
    ),
    "predict": ("run new.csv --out answers.csv", "run new.csv --keep branch,officer"),
    "export": ("run model.onnx",),
    "verify": ("run loans.csv",),
    "compare": ("holdout.csv new-run old-run --margin 1%", "holdout.csv model.json in_use"),
    "monitor": ("run november.csv", "run november.csv --withdraw"),
    "sweep": (
        "breast-cancer --out sweep",
        "breast-cancer --n 10 --local 0.1,0.3",
        "digits --classes 3,8 --feature-range 0,16 --eps 5%,10% --radius 1,10",
        "wine --model trees --eps 0.2sd,0.4sd --out defence",
    ),
    "diagnose": (
        "breast-cancer --out diagnosis",
        "loans.csv --model trees --eps 0.1sd",
        "houses.csv --label price --max-depth 2,4,8",
    ),
    "reproduce": ("toy --out toy",),
}


class GroupedHelp(StrictCommand):
    """A command whose help lists its options under `HEADINGS`."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write each option under its heading, and then the examples."""
        heading_of = {f"--{e}": name for name, flags in HEADINGS.items() for e in flags.split()}
        if self.name == "diagnose":
            # Here the rounds are bootstrap samples, and no part of a model's file.
            del heading_of["--rounds"]
        sections: dict[str, list[Any]] = {name: [] for name in ("Arguments", "Settings", *HEADINGS)}
        for each in self.get_params(ctx):
            flag = max(each.opts, key=len)
            usual = "Settings" if flag.startswith("-") else "Arguments"
            sections[heading_of.get(flag, usual)].append(each.get_help_record(ctx))
        for name, records in sections.items():
            if records:
                with formatter.section(name):
                    formatter.write_dl(records)
        with formatter.section("Examples"):
            for example in EXAMPLES[str(self.name)]:
                formatter.write(f"  riskbound {self.name} {example}\n")
