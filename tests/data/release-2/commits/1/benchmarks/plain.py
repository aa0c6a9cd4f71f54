import time


def time_sleep():
    time.sleep(0.001)


def track_noisy():
    from toy.noisy import draw

    return draw()
