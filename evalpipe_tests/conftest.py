import signal
import sys
from pathlib import Path

import pygal
import pytest

from evalpipe_tests import drafter
from evalpipe_tests.browser import chromium, visit  # noqa: F401 (fixtures)
from evalpipe_tests.folders import Folder
from evalpipe_tests.services import seaweed  # noqa: F401 (a fixture)

# pygal adds an import hook without `find_spec`, on which pytest stumbles when it collects a package's doctests.
sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, pygal.PluginImportFixer)]


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


def pytest_configure():
    """A shell starts a background job with SIGINT ignored, which the commands that tests interrupt would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--outside", action="store_true", help="also run the tests marked outside")


def pytest_runtest_setup(item):
    if item.get_closest_marker("outside") and not item.config.getoption("--outside"):
        pytest.skip("needs --outside")


@pytest.fixture
def folder(tmp_path):
    """An empty project folder, to fill and to run commands in."""
    return Folder(tmp_path / "project")


@pytest.fixture(scope="session")
def frozen_once(tmp_path_factory):
    once = drafter.write(Folder(tmp_path_factory.mktemp("frozen")))
    once.json("freeze")
    return once


@pytest.fixture
def frozen(frozen_once, tmp_path):
    """The project of drafter.py with its set frozen: 70 open items, 20 of them Turkish, and 30 sealed."""
    return frozen_once.copy_to(tmp_path / "project")
