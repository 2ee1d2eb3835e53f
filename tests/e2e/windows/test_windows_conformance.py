"""harrier.exe, under Wine, ends each conformance case as the official runner did."""

import pytest

from conformance_rig import RUNNER_NAME, cases, open_bench
from windows_rig import PROGRAM


@pytest.fixture(scope="module")
def bench():
    if not PROGRAM.exists():
        pytest.skip(f"needs {PROGRAM}")
    with open_bench() as bench:
        # Wine sees the current folder wherever it is, and so the files beside the program.
        wine, folder = bench.wine, PROGRAM.parent
        state = ["--state-dir", wine.drive_c / "harrier"]
        flags = ["--url", f"{bench.url}/acme", "--pat", bench.hub.token, "--name", RUNNER_NAME]
        wine.run(PROGRAM, "register", *flags, "--ca-file", bench.hub.ca_file, *state, cwd=folder)
        bench.wait_for_runner(wine.start(PROGRAM, "serve", *state, cwd=folder))
        yield bench


@pytest.mark.parametrize("case", cases())
def test_harrier_ends_as_the_official_runner(bench, case):
    case.check(bench.run(case))
