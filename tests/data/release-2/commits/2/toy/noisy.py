import random

SPREAD = 0.8


def draw():
    return random.SystemRandom().lognormvariate(0, SPREAD)
