# shellcheck shell=bash disable=SC2154
if ! $listing && selected model; then need_commands spin=spin || true; fi
check model "$ROOT/tests/model/check"
