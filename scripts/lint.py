#!/usr/bin/env python3
"""Runs clang-tidy on the given sources, or on all, skipping those that have passed with the same content.

With HARRIER_WINDOWS_SDK, it takes the sources that only Windows builds.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WINDOWS_SDK = os.environ.get("HARRIER_WINDOWS_SDK")
PRESET = "lint-windows" if WINDOWS_SDK else "lint"
BUILD = ROOT / "build" / PRESET
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "harrier/lint"
TIDY = "clang-tidy-19"
# GCC's own warning flags mean nothing to clang.
TIDY_FLAGS = [
    "--quiet",
    f"--config-file={ROOT}/.clang-tidy",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-ignored-optimization-argument",
    # clang finds these inside libstdc++ 12; GCC reports ours.
    "--extra-arg=-Wno-deprecated-declarations",
]
LIBRARIES = ["libstdc++-*-dev", "libboost1*-dev", "nlohmann-json3-dev", "libfmt-dev", "libgtest-dev", TIDY]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


@cache
def includes_of(file: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)
    return [ROOT / name for name in names if (ROOT / name).exists()]  # A batch names its sources by whole paths.


def with_includes(file: Path) -> list[Path]:
    found = [file]
    for each in found:
        found.extend(header for header in includes_of(each) if header not in found)
    return found


def receipt_for(file: Path, command: str, settings: str) -> Path:
    """Exists once the file has passed. It does not depend on where the checkout is."""
    digest = hashlib.sha256((settings + command.replace(str(ROOT), "")).encode())
    for each in with_includes(file):
        digest.update(hashlib.sha256(each.read_bytes().replace(bytes(ROOT), b"")).digest())
    return PASSED / digest.hexdigest()


def passes(file: Path, receipt: Path) -> bool:
    done = subprocess.run([TIDY, "-p", str(BUILD), *TIDY_FLAGS, str(file)], capture_output=True, text=True)
    if done.returncode == 0:
        receipt.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(names: list[str]) -> int:
    output_of(["cmake", "--preset", PRESET, *([f"-DHARRIER_WINDOWS_SDK={WINDOWS_SDK}"] if WINDOWS_SDK else [])])
    commands = {
        Path(entry["file"]): entry["command"] for entry in json.loads((BUILD / "compile_commands.json").read_text())
    }
    chosen = [Path(name).resolve() for name in names]
    files = [
        file
        for file in commands
        if not chosen or any(each in (part, *part.parents) for each in chosen for part in [file, *includes_of(file)])
    ]
    if WINDOWS_SDK:
        files = [file for file in files if "windows" in file.relative_to(ROOT).parts and file.suffix == ".cpp"]
    if not files:
        print("no source file matches", file=sys.stderr)
        return 2
    settings = (ROOT / ".clang-tidy").read_text() + output_of(["dpkg-query", "-W", *LIBRARIES]) + str(TIDY_FLAGS[2:])
    receipts = {file: receipt_for(file, commands[file], settings) for file in files}
    due = [file for file in files if not receipts[file].exists()]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("HARRIER_JOBS", os.cpu_count() or 1))) as pool:
        faulty = list(pool.map(lambda file: passes(file, receipts[file]), due)).count(False)
    print(f"clang-tidy: {len(files)} files, {len(files) - len(due)} unchanged, {faulty} with findings")
    return 1 if faulty else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
