#!/usr/bin/env python3
"""usage: layers.py [ROOT]

Fails on an include that points the wrong way, by the table of folders in ARCHITECTURE.md, and on a system header or a
system call outside the folders that are written for one operating system.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Only a folder with one of these names may use the system's own headers and calls.
SYSTEMS = ("linux", "windows")
# Only Linux builds it.
DOCKER_FOLDER = "executors/docker/"
# Any other header that ends in `.h` is taken for the system's, so that none is overlooked.
LIBRARY_HEADERS = (
    "archive.h",
    "archive_entry.h",
    "curl/",
    "fmt/",
    "openssl/",
    "pcre2.h",
    "prometheus/",
    "spdlog/",
    "sqlite3.h",
    "toml++/",
    "utf8proc.h",
    "yaml.h",
)
SYSTEM_PARTS_OF_LIBRARIES = ("boost/asio/posix/", "boost/asio/local/", "boost/asio/windows/", "systemd/")
NOT_THE_PRODUCT = ("build", "dist", "tests")

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)', re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'""", re.DOTALL
)
SYSTEM_TEST = re.compile(r"^[ \t]*#[ \t]*(?:el)?if.*\b(?:_WIN\d\d|__linux__|__MINGW32__|_MSC_VER)\b", re.MULTILINE)
# The C library is called as `::name(`.
GLOBAL_CALL = re.compile(r"(?<![\w>)])::(\w+)\(")


class BadTable(Exception):
    pass


def read_table(root: Path) -> dict[str, list[str]]:
    """Each folder, with those that its row names."""
    section = (root / "ARCHITECTURE.md").read_text().partition("\n## Folders\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| *`(\w+)/` *\|.*\|([^|\n]*)\| *$", section, re.MULTILINE)
    uses: dict[str, list[str]] = {}
    for folder, cell in rows:
        names = re.findall(r"\w+", cell)
        # Rows name only rows above them, so there can be no circle.
        if unknown := [name for name in names if name not in uses and name != "all"]:
            raise BadTable(f"the row of {folder}/ uses '{unknown[0]}', which has no row above it")
        uses[folder] = list(uses) if "all" in names else names
    if not uses:
        raise BadTable("there is no table under '## Folders'")
    return uses


def reach_of(folder: str, uses: dict[str, list[str]]) -> set[str]:
    return {folder}.union(*(reach_of(used, uses) for used in uses[folder]))


def system_of(path: str) -> str | None:
    return next((part for part in path.split("/") if part in SYSTEMS), None)


def is_system_header(name: str) -> bool:
    return name.startswith(SYSTEM_PARTS_OF_LIBRARIES) or (name.endswith(".h") and not name.startswith(LIBRARY_HEADERS))


def fault_of_include(source: str, name: str, is_quoted: bool, uses: dict[str, list[str]]) -> str | None:
    folder, other = source.partition("/")[0], name.partition("/")[0]
    if other not in uses or ".." in name.split("/"):
        if is_quoted:
            return f"{name} is in no folder of the table in ARCHITECTURE.md; write its path from the root"
        if is_system_header(name) and not system_of(source):
            return f"<{name}> is a system header; use base/os/, or name a new library in scripts/layers.py"
        return None
    if other not in reach_of(folder, uses):
        return f"{folder}/ may not include {name}; see the table of folders in ARCHITECTURE.md"
    own_system = "linux" if source.startswith(DOCKER_FOLDER) else system_of(source)
    if (system := system_of(name)) and system != own_system:
        return f"{name} is for {system.title()} alone, and only a folder named {system}/ may include it"
    return None


def faults_in(source: str, text: str, uses: dict[str, list[str]]) -> Iterator[tuple[int, str]]:
    """With their lines."""
    for include in INCLUDE.finditer(text):
        if fault := fault_of_include(source, include[2], include[1] == '"', uses):
            yield text.count("\n", 0, include.start()) + 1, fault
    if not system_of(source):
        code = COMMENT_OR_LITERAL.sub(lambda found: "\n" * found[0].count("\n"), text)
        for call in GLOBAL_CALL.finditer(code):
            yield code.count("\n", 0, call.start()) + 1, f"::{call[1]}() is a system call; use base/os/"
        for test in SYSTEM_TEST.finditer(code):
            yield code.count("\n", 0, test.start()) + 1, "this asks for the system by a macro; use base/os/platform.hpp"


def faults_under(root: Path) -> Iterator[str]:
    uses = read_table(root)
    for folder in sorted(root.iterdir()):
        if folder.name in NOT_THE_PRODUCT or folder.name.startswith("."):
            continue
        files = sorted(folder.rglob("*.[ch]pp"))
        if files and folder.name not in uses:
            yield f"{folder.name}/: it has no row in the table of folders in ARCHITECTURE.md"
            continue
        for file in files:
            source = file.relative_to(root).as_posix()
            for line, fault in faults_in(source, file.read_text(), uses):
                yield f"{source}:{line}: {fault}"


def main(arguments: list[str]) -> int:
    try:
        faults = list(faults_under(Path(arguments[0]) if arguments else Path(__file__).resolve().parents[1]))
    except BadTable as error:
        faults = [f"ARCHITECTURE.md: {error}"]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
