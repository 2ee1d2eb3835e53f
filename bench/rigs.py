"""The tests' rigs, which have no type annotations."""

import importlib
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))
support = importlib.import_module("support")
fake_hardware = importlib.import_module("fake_hardware")
docker_images = importlib.import_module("docker_images")
docker_rig = importlib.import_module("docker_rig")
official = importlib.import_module("peer_official_runner")
host_rig = importlib.import_module("host_rig")
team_rig = importlib.import_module("team_rig")
distance = importlib.import_module("distance")
private_network = importlib.import_module("private_network")
