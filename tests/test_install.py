"""Installed away from the checkout, with none of the tools for development, `selfit serve` fits the example."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live_server import EXAMPLE_LOG_LIKELIHOOD

ROOT = Path(__file__).resolve().parents[1]

pytestmark = pytest.mark.skipif(os.environ.get("CI") != "true", reason="installs every dependency; set CI=true to run")


def pip(environment, *arguments):
    subprocess.run([environment / "bin" / "python", "-m", "pip", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_fits_the_example(source, environment, start_server, tmp_path):
    if source == "wheel":
        pip(environment, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("selfit-*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    pip(environment, "uninstall", "--yes", "selfit")
    pip(environment, "install", "--constraint", ROOT / "constraints.txt", package)
    # The working directory may hold a package of the same name as one of ours.
    (tmp_path / "service").mkdir()
    (tmp_path / "service" / "__init__.py").write_text("raise SystemExit('the wrong package')")

    fit = start_server(command=[environment / "bin" / "selfit"]).fit()

    assert fit["result"]["diagnostics"]["log_likelihood"] == pytest.approx(EXAMPLE_LOG_LIKELIHOOD, abs=1e-5)
