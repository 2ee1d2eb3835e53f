name: local
description: Says where it is.
runs:
  using: node24
  main: lib/main.js
  post: lib\post.js
