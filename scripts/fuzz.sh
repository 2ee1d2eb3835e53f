#!/usr/bin/env bash
# usage: fuzz.sh FUZZER SECONDS [TARGET...]
# Each target keeps its corpus, its log and any input that breaks it in a folder beside the fuzzer.
set -euo pipefail
fuzzer=$(realpath "$1") seconds=$2 seeds=$PWD/tests/fuzz/seeds result=0
shift 2
(($#)) || set -- "$seeds"/*

for target in "${@##*/}"; do
  folder=${fuzzer%/*}/targets/$target
  mkdir -p "$folder/corpus"
  if (cd "$folder" && HARRIER_FUZZ_TARGET=$target "$fuzzer" -max_total_time="$seconds" -max_len=8192 -timeout=10 \
    corpus "$seeds/$target" >log 2>&1); then
    echo "$target: $(tail -1 "$folder/log")"
  else
    echo "$target: FAILED; see $folder/log"
    result=1
  fi
done
exit $result
