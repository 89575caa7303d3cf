"""ferry_sum_exact and ferry_dot_exact against Python's rational arithmetic.

mpiexec -n RANKS python3 against_fractions.py LIBFERRY
"""

import ctypes
import math
import random
import struct
import sys
from fractions import Fraction

FLOAT32, FLOAT64 = 13, 14
LARGEST, SMALLEST = sys.float_info.max, 5e-324

ferry = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
world = ctypes.c_void_p()
assert ferry.ferry_init(ctypes.byref(world)) == 0
RANK, RANKS = ferry.ferry_rank(world), ferry.ferry_size(world)


def nearest(pairs):
    """The sum of the pairs' products. Python rounds a quotient of integers once, to even."""
    special = [x * y for x, y in pairs if not (math.isfinite(x) and math.isfinite(y))]
    if special:
        return sum(special)
    total = sum(Fraction(x) * Fraction(y) for x, y in pairs if x)
    try:
        return total.numerator / total.denominator
    except OverflowError:
        return math.inf if total > 0 else -math.inf


def array_of(values, dtype):
    return ((ctypes.c_float if dtype == FLOAT32 else ctypes.c_double) * len(values))(*values)


def own_share(items, dice):
    """Dealt out unevenly, and in another order. All ranks throw the same dice."""
    items = dice.sample(items, len(items))
    cuts = [0, *sorted(dice.randint(0, len(items)) for _ in range(RANKS - 1)), len(items)]
    return items[cuts[RANK] : cuts[RANK + 1]]


def expect(got, pairs):
    wanted = nearest(pairs)
    assert got.hex() == wanted.hex(), f"{got!r}, not {wanted!r}, of {len(pairs)}: {pairs[:6]}"


def check_sum(terms, dice, dtype=FLOAT64):
    own, got = array_of(own_share(terms, dice), dtype), ctypes.c_double()
    count, one = ctypes.c_size_t(len(own)), ctypes.c_size_t(1)
    assert ferry.ferry_sum_exact(world, own, count, one, dtype, ctypes.byref(got), None) == 0
    expect(got.value, [(term, 1.0) for term in terms])


def check_dot(pairs, dice, dtype=FLOAT64):
    own, got = own_share(pairs, dice), ctypes.c_double()
    x, y = (array_of([pair[side] for pair in own], dtype) for side in (0, 1))
    count = ctypes.c_size_t(len(own))
    assert ferry.ferry_dot_exact(world, x, y, count, dtype, ctypes.byref(got), None) == 0
    expect(got.value, pairs)


def random_terms(dice, dtype, count):
    """From a random span of exponents, which often reaches the subnormals or the largest."""
    letter, fraction_bits, exponents = ("f", 23, 255) if dtype == FLOAT32 else ("d", 52, 2047)
    width = dice.choice([1, 3, 60, exponents])
    lowest = dice.choice([0, exponents - width, dice.randint(0, exponents - width)])
    size = struct.calcsize(letter)

    def term():
        fraction = dice.choice([dice.getrandbits(fraction_bits)] * 3 + [0, 2**fraction_bits - 1])
        bits = (lowest + dice.randrange(width)) << fraction_bits | fraction
        signed = dice.getrandbits(1) << (8 * size - 1) | bits
        return struct.unpack(f"<{letter}", signed.to_bytes(size, "little"))[0]

    return [term() for _ in range(count)]


dice = random.Random(1)
inf, nan, half_step = math.inf, math.nan, 2.0**970
for terms in (
    [],
    [-0.0],
    [1.0, 2.0**-53],
    [1.0, 2.0**-53, SMALLEST],
    [1.0 + 2.0**-52, 2.0**-53],
    [1.0, -(2.0**-54), -SMALLEST],
    [SMALLEST] * 3,
    [sys.float_info.min, -SMALLEST],
    [LARGEST, LARGEST, -LARGEST],
    [LARGEST, half_step],
    [LARGEST, half_step, -SMALLEST],
    [-LARGEST] * 9000,
    [LARGEST] * 9000 + [-LARGEST] * 9000 + [SMALLEST],
    [2.0 - 2.0**-52] * 20000,
    [inf, -LARGEST],
    [-inf, -inf],
    [inf, -inf],
    [nan, 1.0],
):
    for padding in (0, 9000):  # short and long runs take different ways
        check_sum(terms + [0.0] * padding, dice)
for pairs in (
    [(1e200, 1e200), (-1e200, 1e200), (3.0, 1.0)],
    [(SMALLEST, 0.5)],
    [(SMALLEST, 0.5), (SMALLEST, SMALLEST)],
    [(-SMALLEST, 0.25)],
    [(LARGEST, LARGEST)] * 5000,
    [(inf, 0.0)],
    [(inf, -SMALLEST)],
    [(-inf, -inf), (1.0, inf)],
    [(0.0, nan)],
):
    for padding in (0, 9000):
        check_dot(pairs + [(0.0, 1.0)] * padding, dice)
for case in range(80):
    dtype, count = dice.choice([FLOAT32, FLOAT64]), dice.choice([1, 2, 5, 40, 40, 4000])
    x, y = random_terms(dice, dtype, count), random_terms(dice, dtype, count)
    cancelled = dice.choice([0, count - 1])
    check_sum(x + [-term for term in x[:cancelled]], dice, dtype)
    check_dot(list(zip(x, y)) + [(-a, b) for a, b in zip(x[:cancelled], y)], dice, dtype)
assert ferry.ferry_finalize() == 0
