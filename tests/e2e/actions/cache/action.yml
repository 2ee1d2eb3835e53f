name: Cache
description: Saves or restores a cache entry with @actions/cache.
inputs:
  operation:
    description: save or restore
    required: true
  path:
    description: What to save or restore
    required: true
  key:
    description: The entry's key
    required: true
  restore-keys:
    description: Prefixes to fall back on, one a line
  service:
    description: v2, or v1 to use the older service
    default: v2
outputs:
  saved:
    description: Whether a new entry was made
  matched:
    description: The key of the entry that was restored
runs:
  using: node20
  main: main.js
