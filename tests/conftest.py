import os
from pathlib import Path

import pytest

from tests.live_server import LiveServer


@pytest.fixture(scope="session")
def shared():
    """The folder of reference cases and their data, which lies beside the checkout. CI may not skip what needs it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "reference").is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no reference cases in {folder}")
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all the tests that leave it as they found it."""
    live = LiveServer(tmp_path_factory.mktemp("server"), "--workers", "2")
    try:
        yield live.wait_until_ready()
    finally:
        live.stop()


@pytest.fixture
def start_server(tmp_path):
    """Starts servers of the test's own, all on one data directory."""
    started = []

    def start(*options, ready=True, **keywords):
        started.append(LiveServer(tmp_path, *options, **keywords))
        return started[-1].wait_until_ready() if ready else started[-1]

    yield start
    for live in started:
        live.stop()
