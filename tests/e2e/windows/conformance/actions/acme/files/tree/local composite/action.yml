name: local composite
description: Says where it is.
runs:
  using: composite
  steps:
    - shell: cmd
      run: |
        echo context ${{ github.action_path }}
        echo variable %GITHUB_ACTION_PATH%
