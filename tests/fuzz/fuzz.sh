#!/usr/bin/env bash
# Fuzzes readers with libFuzzer, under AddressSanitizer and UndefinedBehaviorSanitizer. Needs clang.
# Usage: tests/fuzz/fuzz.sh SECONDS [READER]...    where a READER is a folder of tests/samples
# Logs, and any input that fails, stay in build-fuzz/READER.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:?usage: tests/fuzz/fuzz.sh SECONDS [READER]...}
shift
build=$PWD/build-fuzz

if [ ! -f "$build/build.ninja" ]; then
  CC=clang CFLAGS="-gline-tables-only -fsanitize=fuzzer-no-link" meson setup "$build" -Dfuzzer=true \
    -Db_sanitize=address,undefined -Db_lto=false -Db_lundef=false -Doptimization=1 >/dev/null
fi
ninja --quiet -C "$build" tests/fuzz/fuzzer

export G_SLICE=always-malloc G_DEBUG=fatal-warnings LOOMSIM_MEMORY_MB=32
export ASAN_OPTIONS=malloc_context_size=8 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
export LSAN_OPTIONS=print_suppressions=0:suppressions=$PWD/tests/leaks.supp
[ $# != 0 ] || set -- tests/samples/*
status=0
for reader in "${@##*/}"; do
  mkdir -p "$build/$reader/corpus"
  cp -r "tests/samples/$reader" -T "$build/$reader/work"
  (
    cd "$build/$reader/work"
    LOOMSIM_FUZZED=$(find . -name 'input*' | sort | head -1)
    export LOOMSIM_READER=$reader LOOMSIM_FUZZED=${LOOMSIM_FUZZED:-case.cfg}
    cp "$LOOMSIM_FUZZED" ../corpus/seed
    setarch -R "$build/tests/fuzz/fuzzer" ../corpus -max_total_time="$seconds" -max_len=4096 \
      -timeout=25 -rss_limit_mb=4096 -artifact_prefix=../ >../log 2>&1
  ) || status=1
  echo "$reader: $(grep -aE '^(Done|SUMMARY)' "$build/$reader/log")"
done
exit $status
