"""Successive linear assignments on one small distance matrix.

SciPy's solver starts every problem afresh. Keeping the column prices from one permutation to the next, with integer
costs in rows of a fixed width, makes the series many times quicker.
"""

import numpy as np
from numpy import int32

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array

_BITS = 6
_LANES = 32  # a row's width is a multiple of this, so that its loops are whole vector instructions
BLOCK = 2**_BITS  # most rows in one assignment

_RESOLUTION = 2**13  # cost of the largest distance, and of each earlier use of a pair
_AVOID = 2**18  # dearer than any pair that every permutation has used
_FORBID = 2**21  # cost of a fixed point: more than that of any way to avoid it
_UNREACHED = 2**23 - 1
_CLOSED = 2**30


@compiled("f8[:, :, :], f8[:, :, :], i8[:, :], i8[:], i4[:, :]")
def successive_assignments(distances: Array, avoid: Array, blocks: Array, sizes: Array, partners: Array) -> float:
    """Fill each row of `partners` with a permutation without fixed points, and return their summed distances.

    Block b is the first `sizes[b]` rows in `blocks[b]`. They are permuted among themselves, and `distances[b]` holds
    the distances between them. Each permutation has the least total distance, once the largest distance is added to a
    pair for each earlier use. `avoid` is either empty or holds a penalty from 0 to 2 for each pair, and a pair with a
    penalty is taken only when there is no way round. The method is that of shortest augmenting paths (Jonker and
    Volgenant 1987). The casts keep the inner loop in 32-bit vector registers.
    """
    cost, work, total = np.empty((BLOCK, BLOCK), int32), np.empty((7, BLOCK), int32), 0.0
    price, owner, tag, reach, via, label, partner = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    for b in range(len(blocks)):
        n, low, high = sizes[b], distances[b, 0, 0], distances[b, 0, 0]
        width = (n + _LANES - 1) // _LANES * _LANES
        for i in range(n):
            for j in range(n):
                low, high = min(low, distances[b, i, j]), max(high, distances[b, i, j])
        scale = _RESOLUTION / (high - low) if high > low else 0.0
        for i in range(n):
            for j in range(n):
                cost[i, j] = int32((distances[b, i, j] - low) * scale + 0.5)
            for j in range(n, width):
                cost[i, j] = _UNREACHED
            for j in range(n if len(avoid) else 0):
                cost[i, j] += int32(avoid[b, i, j] * _AVOID)
            cost[i, i] = _FORBID
        for j in range(width):
            price[j] = 0
        for k in range(len(partners)):
            for j in range(width):
                owner[j], tag[j] = -1, j if j < n else _CLOSED
            for start in range(n):
                # Dijkstra's search from row `start` to the nearest column that has no owner.
                for j in range(width):
                    reach[j], label[j] = _UNREACHED, tag[j]
                row, offset = int32(start), int32(0)
                while True:
                    # One minimum finds the nearest open column, a free one among ties: its label fills the low bits.
                    best = int32(2**31 - 1)
                    for j in range(width):
                        through = int32(int32(cost[np.uint32(row), j] - price[j]) + offset)
                        shorter = int32(int32(through - reach[j]) >> 31)
                        via[j] = int32((via[j] & ~shorter) | (row & shorter))
                        reach[j] = known = min(through, reach[j])
                        best = min(best, int32(int32(known << (_BITS + 1)) | label[j]))
                    column, least = best & (BLOCK - 1), int32(best >> (_BITS + 1))
                    if owner[column] < 0:
                        break
                    label[column], row = _CLOSED, owner[column]
                    offset = int32(least - cost[row, column] + price[column])
                for j in range(width):
                    price[j] += min(int32(reach[j] - least), int32(0))
                tag[column] |= BLOCK
                while True:
                    row = owner[column] = via[column]
                    partner[row], column = column, partner[row]
                    if row == start:
                        break
            for i in range(n):
                j = partner[i]
                partners[k, blocks[b, i]] = blocks[b, j]
                total += distances[b, i, j]
                cost[i, j] += _RESOLUTION
                if partner[j] != i:
                    cost[j, i] += _RESOLUTION
    return total
