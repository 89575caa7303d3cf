# shellcheck shell=bash
if selected model; then need_commands spin=spin || true; fi
check model "$ROOT/tests/model/check"
