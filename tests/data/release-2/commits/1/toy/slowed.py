import time


def double(x, y):
    end = time.perf_counter() + 0.001
    while time.perf_counter() < end:
        pass
    y[:] = 2 * x
