"""A Windows host whose jobs can store artifacts on the hub."""

import contextlib

from private_network import own_network
from windows_rig import WindowsHost
from wine_rig import HUB_NAME

# @actions/artifact refuses a server that is not github.com, *.ghe.com or *.localhost. For the last the hub gives jobs
# an address, which Wine's TLS cannot match against a certificate.
HOSTED_NAME = "hub.ghe.com"


@contextlib.contextmanager
def windows_with_artifacts(harrier, wine, *hub_flags):
    """What starts inside has no route out, so make all downloads first, and do not boot Wine before."""
    assert not wine.is_up
    with own_network():
        with (wine.prefix / "hosts").open("a") as hosts:
            hosts.write(f"127.0.0.1 {HOSTED_NAME}\n")
        windows = WindowsHost(harrier, wine, "--host-name", HOSTED_NAME, *hub_flags)
        windows.url = windows.url.replace(HUB_NAME, HOSTED_NAME)
        # Or Harrier would look for the REST API on a host of its own, as ghe.com has it.
        wine.environment["GITHUB_ACTIONS_RUNNER_FORCE_GHES"] = "1"
        yield windows
