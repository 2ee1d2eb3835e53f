runs: {using: docker, image: Dockerfile, args: ["${{ inputs.x }}"], env: {A: b}, pre-entrypoint: a, post-if: success()}
