"""Compiled code on disk never outlives a change in any file that went into it."""

import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

import riskbound
from riskbound.code_cache import compiled_sources

PACKAGE = Path(riskbound.__file__).parent
HEAD = "from riskbound.solvers.compiling import compiled, subroutine\n"


@pytest.mark.slow
def test_a_change_in_another_file_is_compiled_anew(tmp_path):
    package = tmp_path / "riskbound"
    (package / "solvers").mkdir(parents=True)
    shutil.copy(PACKAGE / "solvers" / "compiling.py", package / "solvers")
    shutil.copy(PACKAGE / "code_cache.py", package)
    (package / "__init__.py").touch()
    (package / "inputs.py").write_text("Array = object")
    (package / "stages.py").write_text("def remark(text): pass")
    outer = "from riskbound.inner import inner\n@compiled\ndef outer():\n    return inner()"
    (package / "outer.py").write_text(HEAD + outer)
    script = "from riskbound.outer import outer; print(outer(), len(outer.stats.cache_hits))"

    def answer_and_hits(value):
        (package / "inner.py").write_text(f"{HEAD}@subroutine\ndef inner():\n    return {value}")
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "-c", script], env=environment).split()

    assert [answer_and_hits(each) for each in (1, 1, 2)] == [
        [b"1", b"0"],
        [b"1", b"1"],
        [b"2", b"0"],
    ]


def test_compiled_code_takes_its_constants_from_files_that_key_the_cache():
    sources = compiled_sources()
    text = "".join(each.read_text(encoding="utf-8") for each in sources)
    n_constants = 0
    for path in sources:
        module = import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
        loops = [each.py_func for each in vars(module).values() if isinstance(each, Dispatcher)]
        for name in {name for loop in loops for name in loop.__code__.co_names}:
            if isinstance(vars(module).get(name), int | float):
                n_constants += 1
                assigned = [line.partition(" = ")[0] for line in text.splitlines() if " = " in line]
                assert any(name in each.split(", ") for each in assigned), (path, name)
    assert n_constants > 5
