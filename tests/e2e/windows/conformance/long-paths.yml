# Paths of more than 260 characters. Wine has no such limit, so this shows only that the runner has none of its own.
# log: hash [0-9a-f]{64}
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - uses: acme/files@v1
      - id: make
        run: |
          import os, pathlib
          deep = "/".join(["a-folder-with-a-long-name-0123456789"] * 9)
          for top in pathlib.Path.cwd(), pathlib.Path(os.environ["RUNNER_TEMP"]):
              (top / deep).mkdir(parents=True)
              (top / deep / "far.txt").write_text("far")
          print(f"deep={deep}", file=open(os.environ["GITHUB_OUTPUT"], "a"))
      - name: Hash
        run: print("hash ${{ hashFiles('**/far.txt') }}")
      - name: Annotate
        run: |
          print("::add-matcher::matcher.json")
          print("${{ steps.make.outputs.deep }}/far.txt(1,1): warning C1: far away")
