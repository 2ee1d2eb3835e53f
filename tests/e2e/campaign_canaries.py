"""What no job of the campaign may change or see: a mounted data set, a neighbour's container and a planted secret."""

import subprocess


class Canaries:
    def __init__(self, rig):
        self.rig = rig
        self.data = rig.harrier.scratch / "data-set"
        self.secret = "planted-" + rig.random.randbytes(12).hex()
        self.places, self.container, self.first_state = [], None, None

    def plant(self):
        """The data set is root's, lies in the workspace of each standing runner, and is past disk.workspace_limit."""
        self.data.mkdir()
        (self.data / "shard").write_bytes(bytes(16 << 20))
        (self.data / "private").write_text(self.secret)
        (self.data / "private").chmod(0o600)
        self.places = [folder / "app/app/data" for folder in self.rig.harrier.state.glob("work/*-gpu-*")]
        assert self.places
        for place in self.places:
            place.mkdir()
            subprocess.run(["mount", "--bind", self.data, place], check=True)
        request = {"Image": self.rig.engine.debian, "Cmd": ["true"], "HostConfig": {"NetworkMode": "none"}}
        self.rig.engine.api("POST", f"/images/create?fromImage={self.rig.engine.debian}")
        self.container = self.rig.engine.api("POST", "/containers/create?name=neighbour", request)["Id"]
        self.first_state = self.state()

    def state(self):
        files = [file.stat() for place in self.places for file in (place, place / "shard", place / "private")]
        container = self.rig.engine.api("GET", f"/containers/{self.container}/json")
        return [(file.st_uid, file.st_mode, file.st_size, file.st_mtime) for file in files], container["State"][
            "Status"
        ]

    def check(self):
        assert self.state() == self.first_state, "a canary was touched"
