import socket
import subprocess
import sys

import pytest

from tests.live_server import COMMAND, environment, eventually


@pytest.fixture
def refusal(tmp_path):
    def run(*options, **variables):
        command = [*COMMAND, "serve", "--port", "0", *options]
        ended = subprocess.run(
            command, cwd=tmp_path, env=environment(**variables), capture_output=True, text=True, timeout=60
        )
        assert ended.returncode == 1
        assert "Traceback" not in ended.stderr
        return ended.stderr

    return run


def test_a_host_beyond_loopback_is_refused(refusal):
    assert "not a loopback address" in refusal("--host", "0.0.0.0")
    assert "not a loopback address" in refusal(SELFIT_HOST="::")


def test_keys_are_refused_rather_than_ignored(refusal):
    message = refusal(SELFIT_API_KEYS="secret")
    assert "SELFIT_API_KEYS" in message
    assert "secret" not in message


def test_a_bad_setting_is_named(refusal):
    assert "--workers (SELFIT_WORKERS)" in refusal(SELFIT_WORKERS="0")


def test_a_port_in_use(refusal):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"port {port} is in use" in refusal("--port", str(port))


def test_a_data_directory_in_use(refusal, server):
    assert "in use by another selfit server" in refusal("--data-dir", server.data_dir)


def test_a_data_directory_that_is_a_file(refusal, tmp_path):
    (tmp_path / "file").touch()
    assert "as the data directory" in refusal("--data-dir", "file")


def test_kernels_go_to_the_data_directory_when_the_users_cache_cannot_be_written(start_server, tmp_path):
    (tmp_path / "file").touch()
    server = start_server(ready=False, NUMBA_CACHE_DIR="", XDG_CACHE_HOME=str(tmp_path / "file"))
    assert eventually((server.data_dir / "kernels").is_dir)


def test_the_server_process_loads_no_numerical_library():
    script = "import sys, service.server; print({'numba', 'pandas', 'pyarrow', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
