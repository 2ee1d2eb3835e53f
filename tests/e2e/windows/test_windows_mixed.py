"""One hub, with a Harrier on Linux and another on Windows."""

import hashlib
import shutil

import pytest

from artifact_rig import windows_with_artifacts
from support import ROOT, assert_in_order, wait_for

ACTIONS = ROOT / "tests/e2e/actions"
# Every byte, and both kinds of line end, so that nothing may treat the file as text.
BYTES = bytes(range(256)) + b"\r\n\n"
# The action is used where it lies, since its packages are too many to download for each job.
WORKFLOW = r"""
on: push
jobs:
  make:
    runs-on: [self-hosted, Linux]
    steps:
      - run: |
          echo "make: ${{ runner.os }} $RUNNER_NAME"
          ln -s "$LINUX_ACTIONS" a
          { cat "$SEED"; echo "from $(uname)"; } > there.bin
      - uses: ./a/artifact
        with: {operation: upload, name: there, path: there.bin}
  extend:
    needs: make
    runs-on: [self-hosted, Windows]
    steps:
      - run: |
          "extend: ${{ runner.os }} $env:RUNNER_NAME"
          New-Item -ItemType Directory artifact > $null
          Copy-Item "$env:WINDOWS_ACTIONS\artifact\action.yml" artifact
          "import('$(([uri]"$env:WINDOWS_ACTIONS\artifact\main.js").AbsoluteUri)')" > artifact\main.js
      - uses: ./artifact
        with: {operation: download, name: there, path: 'in box\deep'}
      - run: |
          "Windows got $((Get-FileHash 'in box\deep\there.bin').Hash.ToLower())"
          Copy-Item 'in box\deep\there.bin' back.bin
          "from $env:OS" >> back.bin
      - uses: ./artifact
        with: {operation: upload, name: back, path: '${{ github.workspace }}\back.bin'}
  check:
    needs: extend
    runs-on: [self-hosted, Linux]
    steps:
      - run: |
          echo "check: ${{ runner.os }} $RUNNER_NAME"
          ln -sfn "$LINUX_ACTIONS" a
      - uses: ./a/artifact
        with: {operation: download, name: back, path: inbox}
      - run: echo "Linux got $(sha256sum inbox/*)"
"""


def digest(content):
    return hashlib.sha256(content).hexdigest()


def test_one_workflow_runs_on_both_systems_and_passes_artifacts_each_way(harrier, wine, scratch):
    if not (ACTIONS / "node_modules").is_dir() or not shutil.which("node"):
        pytest.skip(f"needs Node, and `npm ci` in {ACTIONS}")
    (scratch / "seed").write_bytes(BYTES)
    with windows_with_artifacts(harrier, wine) as windows:
        windows.register("on-windows")
        windows.start("serve", env={"WINDOWS_ACTIONS": wine.path(ACTIONS)})
        harrier.register(windows.hub, "--name", "on-linux")
        harrier.start("serve", env={"LINUX_ACTIONS": str(ACTIONS), "SEED": str(scratch / "seed")})
        wait_for(lambda: windows.hub.online_runners() == 2, "both runners")
        output = harrier.call("run", harrier.workflow(WORKFLOW), *windows.hub.run_flags).stdout

    there = BYTES + b"from Linux\n"
    back = there + b"from Windows_NT\r\n"
    assert_in_order(
        output,
        "\nmake: Linux on-linux\n",
        "\nextend: Windows on-windows\n",
        f"\nWindows got {digest(there)}\n",
        "\ncheck: Linux on-linux\n",
        f"\nLinux got {digest(back)}  inbox/back.bin\n",
    )
