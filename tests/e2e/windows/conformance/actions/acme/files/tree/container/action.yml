name: container
description: Needs Linux.
runs:
  using: docker
  image: Dockerfile
