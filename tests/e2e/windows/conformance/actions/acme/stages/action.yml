name: stages
description: Passes state from stage to stage, in files with CRLF as the toolkit writes them on Windows.
inputs:
  who:
    description: Whom to greet
    default: wörld ✓
outputs:
  greeting:
    description: The greeting
runs:
  using: node24
  pre: pre.js
  main: dist/main.js
  post: post.js
