name: Artifact
description: Uploads, downloads, lists or deletes an artifact with @actions/artifact.
inputs:
  operation:
    description: upload, download, list or delete
    required: true
  name:
    description: The artifact's name
  path:
    description: The file to upload, or the folder to download into
  run-id:
    description: An earlier run to download from, through the REST API
  token:
    description: The token for the REST API
    default: ${{ github.token }}
outputs:
  names:
    description: What `list` found, separated by commas
runs:
  using: node20
  main: main.js
