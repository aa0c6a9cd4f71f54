"""DBSCAN in plain loops."""

from kernelzoo.applications._shared.plain import square_between
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device, points: Array, labels: Array, clusters: Array, limit: float, min_points: int
) -> Launch:
    def launch() -> None:
        rows, reach = points.tolist(), float(limit)

        def neighbours(i: int) -> list[int]:
            return [j for j, other in enumerate(rows) if square_between(rows[i], other) <= reach]

        is_core = [len(neighbours(i)) >= min_points for i in range(len(rows))]
        labels[:], clusters[0] = -1, 0
        for seed in range(len(rows)):
            if is_core[seed] and labels[seed] < 0:
                pending = [seed]
                while pending:
                    unlabelled = [j for j in neighbours(pending.pop()) if labels[j] < 0]
                    labels[unlabelled] = clusters[0]
                    pending += [j for j in unlabelled if is_core[j]]
                clusters[0] += 1

    return launch
