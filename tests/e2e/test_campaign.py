"""A slice of the campaign: each fault once, on a few jobs."""

import pytest

from campaign import FAULTS, run_campaign, why_not_here
from campaign_rig import Rig
from support import once


@once
@pytest.mark.parametrize("name", FAULTS)
def test_nothing_is_lost_or_left_after(docker, harrier, name):
    if why_not_here(name):
        pytest.skip(why_not_here(name))
    with Rig(harrier, docker, seed=1, batch_size=6).running() as rig:
        assert run_campaign(rig, [name], jobs=1)[name].total() >= 6
