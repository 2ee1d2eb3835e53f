name: files
description: Stands in for a checkout. Leaves the workspace with the content of tree/ and nothing else.
runs:
  using: node24
  main: main.js
