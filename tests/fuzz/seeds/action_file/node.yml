runs: {using: node24, main: main.js, pre: pre.js, post: post.js, pre-if: always()}
