import pytest

from evalpipe_tests.folders import Folder
from evalpipe_tests.simulations.monitor_designs import history

pytestmark = pytest.mark.outside


def test_steady_traffic_raises_any_of_the_alarms_in_at_most_one_run_in_twenty(tmp_path):
    looks = [one for seed in range(3) for one in history(Folder(tmp_path / str(seed)), seed)]
    assert sum(bool(one["alarms"]) for one in looks) <= 0.05 * len(looks)
    # Each part had what it takes to raise one.
    for one in looks:
        assert any(change["change"] is not None for change in one["online"]["comparison"]["changes"])
        assert one["biases"]["missing"]["rows"]
        assert one["drift"]["content"]
        assert one["goodhart"]["dimensions"][0]["status"] != "too_few_releases"
