from typing import get_args, get_type_hints

from evalpipe.judging.probes import Probe
from evalpipe.report import qualification


def test_every_status_of_a_probe_can_be_printed():
    assert qualification._STYLES.keys() == set(get_args(get_type_hints(Probe)["status"]))
