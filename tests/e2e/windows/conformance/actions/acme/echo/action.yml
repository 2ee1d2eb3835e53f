name: echo
description: Prints its input, and exits with a code.
inputs:
  text:
    description: What to print
  exit code:
    description: The exit code
    default: "0"
runs:
  using: node24
  main: main.js
