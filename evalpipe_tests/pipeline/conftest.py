import pytest


@pytest.fixture(scope="session")
def gated_once(frozen_once, tmp_path_factory):
    once = frozen_once.copy_to(tmp_path_factory.mktemp("gated"))
    once.json("gate", "bad_in_turkish", "--baseline", "uneven", status=1)
    once.json("gate", "good", "--release", "r1")
    once.write("lenient.py", "def label(item, output, dimension):\n    return 'held'\n")
    once.configure(
        judges={"j1": {"python": "app:label"}, "j2": {"python": "lenient:label"}},
        gate={"require_qualified_judge": False, "judge": "j1"},
    )
    return once


@pytest.fixture
def gated(gated_once, tmp_path):
    """bad_in_turkish was blocked against uneven, and good was released against logged. j2 passes everything."""
    return gated_once.copy_to(tmp_path / "project")
