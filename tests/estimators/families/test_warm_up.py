"""After `warm_up`, no fit waits for the compiler or its cache."""

import subprocess
import sys
from pathlib import Path

# In a process of its own, since other tests have loaded kernels into this one.
SCRIPT = """
from numba.core import event

from estimators.engine.kernel import Kernel
from estimators.fitting import fit, warm_up
from tests.estimators.contract.cases import CASES

warm_up()
kernels = len(Kernel.defined)
with event.install_recorder("numba:compiler_lock") as recorder:
    for case in CASES:
        if case.options.get("rotation", 0) in (0, 90):
            frame = case.draw(300, seed=1)
            fit(frame, case.model)
            fit(frame, case.model | {"weights": "m"}, {"cluster": "group"})
            if recorder.buffer:
                raise SystemExit(f"{case.name} needed the compiler")
assert len(Kernel.defined) == kernels
"""


def test_no_family_has_anything_left_to_compile():
    run = subprocess.run([sys.executable, "-c", SCRIPT], cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
