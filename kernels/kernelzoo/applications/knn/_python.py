"""Nearest neighbours in plain loops. Numba's compilers take the same function for the vote."""

import heapq

from kernelzoo.applications._shared.plain import square_between
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device, training: Array, labels: Array, queries: Array, predictions: Array, k: int
) -> Launch:
    def launch() -> None:
        points = training.tolist()
        for i, query in enumerate(queries.tolist()):
            squares = [square_between(query, point) for point in points]
            nearest = heapq.nsmallest(k, range(len(points)), key=squares.__getitem__)
            predictions[i] = commonest(labels[nearest, None], 0)

    return launch


def commonest(votes: Array, column: int) -> Array:
    winner, most = votes[0, column], 0
    for voter in range(len(votes)):
        label, count = votes[voter, column], 0
        for other in range(voter, len(votes)):
            count += votes[other, column] == label
        if count > most or (count == most and label < winner):
            winner, most = label, count
    return winner
