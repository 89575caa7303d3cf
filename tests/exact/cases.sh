# shellcheck shell=bash disable=SC2034,SC2154
# Exact sums, and the examples of them and of synchronous sends.
limit=90

check exact/bench "$LAUNCH" -n 2 "$TESTS/exact-bench" 3000
for ranks in 1 5; do check "sparse-exchange/$ranks" "$LAUNCH" -n $ranks "$BUILT/bin/sparse-exchange"; done

[[ -z ${SANITIZE:-} ]] || skip_reason="only programs built with a sanitizer can load its libraries"
have python3 || skip_reason="needs python3"
for ranks in 1 3; do
  check "exact/fractions/$ranks" "$LAUNCH" -n $ranks python3 "$ROOT/tests/exact/against_fractions.py" \
    "$BUILT/lib/libferry.so"
done
