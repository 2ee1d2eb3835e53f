"""How far a process's memory rises while it works."""

import re
from pathlib import Path

# A sanitized build would otherwise hold on to 256 MB of what it has freed.
LEAN_SANITIZER = {"ASAN_OPTIONS": "quarantine_size_mb=1"}


class PeakMemory:
    def __init__(self, pid):
        self.folder = Path(f"/proc/{pid}")
        # Makes the kernel's peak start again from what the process holds now.
        (self.folder / "clear_refs").write_text("5")
        self.start = self.kilobytes()

    def kilobytes(self):
        return int(re.search(r"VmHWM:\s*(\d+) kB", (self.folder / "status").read_text())[1])

    def growth_in_megabytes(self):
        growth = (self.kilobytes() - self.start) / 1024
        print(f"the peak grew by {growth:.1f} MB")
        return growth
