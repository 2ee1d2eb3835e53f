"""Holds the manual to the code: the reference page, the links, and the samples."""

import json
import os
import re
import shutil
import subprocess

import pytest

from fake_hardware import FakeHost
from support import BINARY, ROOT, assert_in_order, needs_root, once

pytestmark = once

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# How the reader refuses a value of another type, by the type's first words in the reference.
REFUSALS = {
    "text": "takes text",
    "path": "takes text",
    "list of texts": "must be a list",
    "list of paths": "must be a list",
    "list of tables": "needs double brackets",
    "table": "must be a table",
    "true or false": "must be true or false",
    "size": "takes a size",
    "time": "takes a time",
}


def output_of(*arguments):
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def reference():
    """The text under each third-level heading."""
    parts = re.split(r"^### (.*)\n", output_of("reference"), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2]))


def load(harrier, text, expect):
    """`plan` reads a configuration, and calls no server."""
    return harrier.call("plan", ROOT / "examples/first-job.yml", "--config", harrier.config(text), expect=expect)


def prose_of(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_page_is_current():
    is_current = (ROOT / "docs/reference.md").read_text() == output_of("reference")
    assert is_current, "docs/reference.md is stale; `./dev reference` rewrites it"


def test_the_reference_has_every_command_and_flag_of_the_help(reference):
    commands = re.findall(r"^  ([a-z]+) ", output_of("--help"), re.MULTILINE)
    assert [f"harrier {name}" for name in commands] == [name for name in reference if name.startswith("harrier ")]
    for name in commands:
        helped = re.findall(r"^ {2,6}(?:-\w, *)?(--[\w-]+)", output_of(name, "--help"), re.MULTILINE)
        listed = re.findall(r"^\| `(?:-\w,)?(--[\w-]+)", reference[f"harrier {name}"], re.MULTILINE)
        assert helped == ["--help", *listed, "--state-dir"]


def test_every_key_of_the_reference_is_read_with_its_type_and_range(harrier, reference):
    """A date is of no key's type, so a key that lets one pass is never read."""
    heads = {"The top level": "", "pool": "[[pool]]", "device": "[[device]]", "server": "[[server]]"}
    heads |= {table: f"[[pool]]\n[[{table}]]" for table in ("pool.cache", "pool.mount")}
    checked = 0
    for table, text in reference.items():
        if table.startswith("harrier "):
            continue
        head = heads.get(table, f"[[pool]]\n[{table}]" if table.startswith("pool.") else f"[{table}]")
        for key, kind in re.findall(r"^\| `(\w+)` \| ([^|,]+?)(?:,| \|)", text, re.MULTILINE):
            name = 'name = "a"\n' if table in ("pool", "device") and key != "name" else ""
            name = 'source = "/usr"\n' if table == "pool.mount" and key != "source" else name
            demand = "on_demand = true\n" if table == "pool" and key != "on_demand" else ""
            refusal = load(harrier, f"{head}\n{name}{demand}{key.replace('MAJOR', '24')} = 2026-01-01\n", 2).stderr
            assert REFUSALS.get(kind, f"must be a {kind},") in refusal, (table, key)
            checked += 1
    assert checked > 90


@needs_root
def test_the_defaults_that_no_setting_holds_are_as_the_reference_says(harrier, hub, reference):
    """The others are printed from the settings themselves."""

    def default(table, key):
        return re.findall("`(.+?)`", re.search(rf"^\| `{key}` \|.+?\|(.+?)\|", reference[table], re.MULTILINE)[1])

    host, tools = FakeHost(harrier).add_nvidia(1), harrier.scratch / "tools"
    shutil.copy(BINARY.parent / "libfake_nvml.so", host.root / default("discovery", "nvml_library")[0])
    harrier.write("Tool/1.0/x64/file", "", tools)
    harrier.write("Tool/1.0/x64.complete", "", tools)
    harrier.environment.update({"LD_LIBRARY_PATH": str(host.root), default("jobs", "tool_cache")[0]: str(tools)})
    for hook in "started_hook", "completed_hook":
        harrier.environment[default("jobs", hook)[0]] = str(harrier.write(f"{hook}.sh", f"echo in {hook}", host.root))
    pool = '[[pool]]\nname = "a"\ndevices = 1\n[[device]]\nname = "card"\n'
    config = harrier.config(f'[discovery]\nroot = "{host.root}"\n{pool}', hub)

    devices = json.loads(harrier.call("devices", "--json", "--config", config).stdout)["devices"]
    assert [device["vendor"] for device in devices] == ["nvidia", *default("device", "vendor")]
    harrier.start("serve", "--config", config)
    run = harrier.submit(hub, 'echo "as $(id -un) with $(ls $RUNNER_TOOL_CACHE)"')
    assert run.wait() == 0
    assert_in_order(run.output(), "in started_hook", " with Tool\n", "in completed_hook")
    assert re.search(r"^as (\S+)", run.output(), re.MULTILINE)[1].startswith(tuple(default("jobs", "user")))
    assert os.listdir(host.root / default("discovery", "lock_folder")[0])


def test_every_sample_configuration_is_accepted(harrier):
    samples = [text for page in PAGES for kind, text in CODE_BLOCK.findall(page.read_text()) if kind == "toml"]
    packaged = (ROOT / "packaging/harrier.toml").read_text()
    samples.append("\n".join(re.findall(r"^# (\[.*\]|\w+ = .*)$", packaged, re.MULTILINE)))
    assert len(samples) > 20 and "[[pool]]" in samples[-1]
    for text in samples:
        load(harrier, text, 0)


def test_the_pages_show_the_example_files_as_they_are():
    for page, pattern in ("examples.md", "*/*"), ("getting-started.md", "first-job.yml"):
        shown = [text for _, text in CODE_BLOCK.findall((ROOT / "docs" / page).read_text())]
        files = list((ROOT / "examples").glob(pattern))
        assert files and [file for file in files if file.read_text() not in shown] == []


def test_every_link_leads_to_a_file_and_a_heading_and_the_readme_to_every_page():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose_of(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if page.name != "README.md" and f"({page.relative_to(ROOT)})" not in readme] == []
