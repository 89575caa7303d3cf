# shellcheck shell=bash
check rig/hosts/stress "$ROOT/tests/rigs/hosts" 2,1,2 "$TESTS/stress-test" --seed=6 --operations=1500
check rig/hosts/faults "$ROOT/tests/stress/faults" --at-once 3 hosts 0 5
