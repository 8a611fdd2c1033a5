import json
import shutil

import pytest
from click.testing import CliRunner

from sppnet.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in an empty folder. Any exception that would print a traceback is raised."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def refused(run):
    """Run a command that must fail with one line, and return that line."""

    def refused(*arguments):
        result = run(*arguments, status=1)
        assert not result.stdout
        (line,) = result.stderr.splitlines()
        return line

    return refused


@pytest.fixture
def data(shapes, tmp_path):
    """A copy of the shapes that a test may damage."""
    return shutil.copytree(shapes, tmp_path / "data")


@pytest.fixture
def pictures(data):
    """The files of the test split."""
    images = json.loads((data / "test.json").read_text())["images"]
    return [data / image["file_name"] for image in images]
