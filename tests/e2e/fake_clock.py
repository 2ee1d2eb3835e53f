"""A clock that the test moves, for the hub and for the runners' host. It makes every timer short."""

import contextlib
import mmap
import shutil
import threading
import time

from support import BINARY, PATIENCE


class FakeClock:
    """It never runs slower than the real one."""

    def __init__(self, folder):
        self.folder = folder
        # Steps inherit the library, and their user may be unable to reach the build.
        self.library = shutil.copy(BINARY.parent / "libfake_clock.so", folder)
        self.offsets = {}
        for side in "hub", "host":
            with (folder / f"{side}.clock").open("w+b") as file:
                file.truncate(16)
                self.offsets[side] = memoryview(mmap.mmap(file.fileno(), 16)).cast("q")
        self.speed = 1

    def environment(self, side):
        return {
            "LD_PRELOAD": self.library,
            "FAKE_CLOCK": str(self.folder / f"{side}.clock"),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def now(self):
        return time.monotonic() + self.offsets["hub"][0] / 1e9

    def advance(self, seconds):
        for offsets in self.offsets.values():
            offsets[0] += int(seconds * 1e9)

    def set_host_wrong_by(self, seconds):
        self.offsets["host"][1] = int(seconds * 1e9)

    def sleep(self, seconds):
        until, limit = self.now() + seconds, time.monotonic() + PATIENCE
        while self.now() < until and time.monotonic() < limit:
            time.sleep(0.01)

    @contextlib.contextmanager
    def running(self, unless=lambda: False):
        """At `speed` times the real one, or less on a machine that is too busy to move it."""
        over = threading.Event()

        def tick():
            while not over.wait(0.01):
                self.advance(0 if unless() else 0.01 * (self.speed - 1))

        threading.Thread(target=tick).start()
        try:
            yield self
        finally:
            over.set()


def pass_one_renewal(clock, proxy, jobs=1):
    """The clock waits for the runner, so that a busy machine does not cost the job its lock."""
    before, start = len(proxy.renewed), time.monotonic()
    clock.advance(61)
    # More, in case the runner set its timer after that.
    nudge_after = 0.02
    while len(set(proxy.renewed[before:])) < jobs or proxy.at_hub:
        waited = time.monotonic() - start
        assert waited < PATIENCE, "the lock is no longer renewed"
        if waited > nudge_after:
            clock.advance(21)
            nudge_after *= 1.5
        time.sleep(0.002)
