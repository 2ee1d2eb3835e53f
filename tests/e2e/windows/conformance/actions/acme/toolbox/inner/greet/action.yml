name: greet
description: A composite action below the top of its repository.
inputs:
  who:
    description: Whom to greet
outputs:
  greeting:
    description: The greeting
    value: ${{ steps.greet.outputs.greeting }}
runs:
  using: composite
  steps:
    - id: greet
      shell: cmd
      env:
        Who: ${{ inputs.who }}
      run: |
        echo context ${{ github.action_path }}
        echo variable %GITHUB_ACTION_PATH%
        echo greeting=hello ${{ env.WHO }}>>"%GITHUB_OUTPUT%"
    - shell: python
      working-directory: ${{ github.action_path }}/..
      run: |
        import os
        print(os.getcwd(), ascii(sorted(os.listdir())))
    - uses: acme/echo@v1
      with:
        text: nested
