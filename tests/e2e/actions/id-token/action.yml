name: ID token
description: Asks for an OIDC token with @actions/core, and prints some of its claims.
inputs:
  audience:
    description: The token's audience
runs:
  using: node20
  main: main.js
