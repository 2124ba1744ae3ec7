from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder
