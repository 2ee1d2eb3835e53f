"""A slice of the campaign: each fault once, on a few jobs."""

import pytest

import campaign_job_faults
from campaign import FAULTS, run_campaign, why_not_here
from campaign_rig import Rig
from support import once


OF_JOBS = [fault.__name__ for fault in campaign_job_faults.FAULTS]


@once
def test_no_job_harms_the_next_or_a_canary(docker, harrier):
    with Rig(harrier, docker, seed=1, batch_size=6).running() as rig:
        assert all(ends.total() >= 6 for ends in run_campaign(rig, OF_JOBS, jobs=1).values())


@once
@pytest.mark.parametrize("name", [name for name in FAULTS if name not in OF_JOBS])
def test_nothing_is_lost_or_left_after(docker, harrier, name):
    if why_not_here(name):
        pytest.skip(why_not_here(name))
    with Rig(harrier, docker, seed=1, batch_size=6).running() as rig:
        assert run_campaign(rig, [name], jobs=1)[name].total() >= 6
