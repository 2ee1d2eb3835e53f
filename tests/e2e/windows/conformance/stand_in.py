"""Plays a shell: prints the command line that it was given, and the bytes of the script that this names."""

import ctypes
import os
import re
import sys

sys.stdout.reconfigure(encoding="utf-8")
ctypes.windll.kernel32.GetCommandLineW.restype = ctypes.c_wchar_p
# The launcher has put Python and itself first.
line = re.split(r'\\stand-ins\\\w+\\\w+\.exe"? *', ctypes.windll.kernel32.GetCommandLineW(), 1, re.IGNORECASE)[1]
print(f"{os.path.basename(sys.argv[0]).lower()} was given: {line}")
print("arguments:", *(f"[{each}]" for each in sys.argv[1:]))
if script := re.search(re.escape(os.environ["RUNNER_TEMP"]) + r"\\[\w.-]+", line):
    with open(script[0], "rb") as file:
        print("script:", file.read())
sys.exit(int(os.environ.get("STAND_IN_EXIT", 0)))
