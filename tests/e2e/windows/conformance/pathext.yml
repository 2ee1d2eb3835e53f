# A shell is found with any extension of PATHEXT, in any letter case. In one folder the first file by name wins.
# log: tool.cmd ran .*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: python
        run: |
          import os, pathlib, shutil
          folder = pathlib.Path(os.environ["RUNNER_TEMP"], "my tools")
          folder.mkdir()
          for name in "tool.cmd", "old.bat", "both.bat", "both.cmd", "LOUD.CMD", "dotted.v1.cmd", "plain", "plain.txt":
              (folder / name).write_text(f"@echo {name} ran %1\n")
          print(folder, file=open(os.environ["GITHUB_PATH"], "a"))
          print(r"C:\stand-ins\show", file=open(os.environ["GITHUB_PATH"], "a"))
      - {shell: "tool {0}", run: cmd}
      - {shell: "old {0}", run: bat}
      - {shell: "both {0}", run: first by name}
      - {shell: "both.cmd {0}", run: named whole}
      - {shell: "loud {0}", run: other case}
      - {shell: "dotted.v1 {0}", run: a dot in the name}
      - {shell: "SHOW.EXE {0}", run: exe}
      - {shell: "plain {0}", run: no extension}
