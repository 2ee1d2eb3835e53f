#!/usr/bin/python3
"""Finds the tests whose file or name contains a text, in any letter case, without building anything.

Prints a line for each unit test program, with its name and a GoogleTest filter, and then one for each end-to-end test,
with `e2e` and what pytest calls it.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests"
UNIT_TEST = re.compile(r"^(?:TEST|TEST_F|TEST_P|RC_GTEST_PROP)\(\s*(\w+),\s*(\w+)", re.MULTILINE)
END_TO_END_TEST = re.compile(r"^def (test_\w+)", re.MULTILINE)


def main(pattern: str) -> None:
    def matches(file: Path, name: str) -> bool:
        return pattern.lower() in f"{file.relative_to(TESTS.parent)} {name}".lower()

    filters: dict[str, list[str]] = defaultdict(list)
    for file in sorted(TESTS.rglob("*_test.cpp")):
        for name in map(".".join, UNIT_TEST.findall(file.read_text())):
            if matches(file, name):
                filters[file.relative_to(TESTS).parts[0]] += [name, f"*/{name}/*"]
    for folder, names in filters.items():
        print(f"{folder}_tests", ":".join(names))
    for file in sorted(TESTS.glob("e2e/test_*.py")):
        for name in END_TO_END_TEST.findall(file.read_text()):
            if matches(file, name):
                print("e2e", f"{file.relative_to(TESTS.parent)}::{name}")


if __name__ == "__main__":
    main(sys.argv[1])
