"""Successive linear assignments on one small cost matrix, compiled.

SciPy's solver starts every problem afresh. Keeping the column prices from one permutation to the next, with integer
costs, makes the whole series several times quicker.
"""

import numba
import numpy as np

from kcipt_ci.core.types import Array

_FAR = 2**29


@numba.njit("int32[:, ::1](int32[:, ::1], int64, int64)", cache=True, nogil=True)
def successive_assignments(cost: Array, count: int, penalty: int) -> Array:
    """Return `count` permutations, each of least total cost once `penalty` is added to the pairs already used.

    `cost` is overwritten. The method is that of shortest augmenting paths (Jonker and Volgenant 1987).
    """
    n = len(cost)
    found = np.empty((count, n), np.int32)
    price, reach = np.zeros(n, np.int32), np.empty(n, np.int32)
    owner, via, closed = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n, np.int32)
    for k in range(count):
        partner = found[k]
        for j in range(n):
            owner[j] = -1
        for start in range(n):
            # Dijkstra's search from row `start` to the nearest column that has no owner.
            for j in range(n):
                reach[j], closed[j] = _FAR, 0
            row, offset = np.int32(start), np.int32(0)
            while True:
                costs, least = cost[row], np.int32(_FAR)
                for j in range(n):
                    through = np.int32(np.int32(costs[j] - price[j]) + offset)
                    shorter = through < reach[j]
                    reach[j] = through if shorter else reach[j]
                    via[j] = row if shorter else via[j]
                    least = min(least, np.int32(reach[j] + closed[j]))
                column = -1
                for j in range(n):
                    if np.int32(reach[j] + closed[j]) == least:
                        column = j
                        if owner[j] < 0:  # among ties, a free column ends the search at once
                            break
                if owner[column] < 0:
                    break
                closed[column], row = _FAR, owner[column]
                offset = np.int32(least - cost[row, column] + price[column])
            for j in range(n):
                price[j] += np.int32(reach[j] - least) if closed[j] else np.int32(0)
            while True:
                row = via[column]
                owner[column] = row
                partner[row], column = column, partner[row]
                if row == start:
                    break
        for i in range(n):
            cost[i, partner[i]] += penalty
            if partner[partner[i]] != i:
                cost[partner[i], i] += penalty
    return found
