#!/bin/sh
# Cargo runs rustc through this, so that only the crates with parsers tell libFuzzer which edges
# they take and what they compare. Counters in other code would slow each input and guide nothing.
case ${CARGO_CRATE_NAME:-} in
relay_base | relay_carrier | relay_carrier_browser | relay_carrier_native | relay_chatgpt | \
    relay_claude | relay_console | relay_kit | relay_opencode | relay_packs | relay_receipt | \
    relay_redact | relay_rules)
    exec "$@" -Cpasses=sancov-module \
        -Cllvm-args=-sanitizer-coverage-level=3 \
        -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
        -Cllvm-args=-sanitizer-coverage-pc-table \
        -Cllvm-args=-sanitizer-coverage-trace-compares
    ;;
esac
exec "$@"
