import pytest

from evalpipe_tests import lifetime
from evalpipe_tests.faults import undisturbed


def _set_variables(patch, folder):
    folder.mkdir(exist_ok=True)
    (folder / "calls").touch()
    patch.setenv(lifetime.CALLS_VARIABLE, str(folder / "calls"))
    patch.setenv("EVALPIPE_KEY", lifetime.KEY)


@pytest.fixture(scope="session")
def lived(tmp_path_factory):
    root = tmp_path_factory.mktemp("undisturbed")
    with pytest.MonkeyPatch.context() as patch:
        _set_variables(patch, root / "running")
        return undisturbed.live(root)


@pytest.fixture
def life(lived, tmp_path, monkeypatch):
    """Each step as it went undisturbed. This test's calls are counted from 0."""
    _set_variables(monkeypatch, tmp_path)
    return lived
