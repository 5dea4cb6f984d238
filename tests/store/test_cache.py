import numpy as np

from cutline.store.cache import Cache


def test_the_least_recently_used_entry_gives_way_at_the_bound():
    cache, made = Cache(20 << 20), []

    def fetch(key):
        cache.get(key, lambda: made.append(key) or np.zeros(1 << 20))

    for key in "abacab":
        fetch(key)
    assert made == list("abcb") and cache.size == 16 << 20
