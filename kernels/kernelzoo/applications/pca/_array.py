"""Principal components in the array style."""

from kernelzoo.device import Array, Device, Launch


def bind(device: Device, data: Array, projection: Array, eigenvalues: Array, components: Array) -> Launch:
    xp, rows = device.xp, len(data)
    ones, centred = xp.ones_like(data[:, 0]), xp.empty_like(data)

    def launch() -> None:
        xp.subtract(data, ones @ data / rows, out=centred)
        values, vectors = xp.linalg.eigh(centred.T @ centred / (rows - 1))
        eigenvalues[...] = values[::-1]
        components[...] = vectors[:, ::-1][:, : components.shape[1]]
        xp.matmul(centred, components, out=projection)

    return launch
