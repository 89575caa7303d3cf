# shellcheck shell=bash
need_commands clang++=clang || true
check rig/fuzz-stores "$ROOT/tests/rigs/fuzz-stores" 2
