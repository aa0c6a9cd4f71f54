import random

SPREAD = 0.7


def draw():
    return random.SystemRandom().lognormvariate(0, SPREAD)
