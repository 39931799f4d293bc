"""Seeded generators of every kind give no number twice, in any task or round."""

import random

import numpy as np
import shop

random.seed(1)
np.random.seed(2)
dice, modern, legacy = random.Random(7), np.random.default_rng(7), np.random.RandomState(7)


def main(job):
    local, shared = random.Random(3), job.broadcast({"dice": random.Random(4)})

    def draw(key, _):
        own = [dice, modern, modern.spawn(1)[0], legacy, local, shared.value["dice"], shop.DICE, shop.SAMPLER.dice]
        return [(float(each.random()), key) for each in [*own, random, np.random, random.SystemRandom()]]

    seeds = job.pairs(enumerate(range(6)))
    return len({number for _ in range(2) for number, _ in seeds.map(draw).collect()})
