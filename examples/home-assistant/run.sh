#!/bin/sh
# Starts the Wyoming service in the container. /config has the brain, and may have lesson.csv and sentences.toml.
set -eu
config=${ACORNS_CONFIG:-/config}
options=${ACORNS_DATA:-/data}/options.json # where Home Assistant puts an add-on's options

if [ -f "$config/lesson.csv" ] && ! cmp -s "$config/lesson.csv" "$config/.taught.csv"; then
    acorns teach --from "$config/lesson.csv" --brain "$config/brain"
    cp "$config/lesson.csv" "$config/.taught.csv"
fi
if [ -f "$config/sentences.toml" ]; then
    set -- --sentences "$config/sentences.toml" "$@"
fi
if [ -f "$options" ]; then
    fallback=$(python -c 'import json, sys; print(json.load(sys.stdin).get("fallback") or "")' <"$options")
    [ -z "$fallback" ] || set -- "--fallback=$fallback" "$@"
fi
exec acorns wyoming --brain "$config/brain" --uri tcp://0.0.0.0:10400 "$@"
