import numpy as np
import pytest

from cutline.schema.errors import InputError
from cutline.schema.prices import Price


def test_cached_tokens_take_their_own_prices_or_else_the_plain_one():
    tokens = np.array([1e6, 1e6]), np.zeros(2)
    cached = {"cached_tokens": np.array([6e5, np.nan]), "cache_write_tokens": np.array([1e5, np.nan])}
    assert Price(input=10, output=0, cached_input=1, cache_write=20).cost(*tokens, **cached) == pytest.approx([5.6, 10])
    assert Price(input=10, output=0, cached_input=1).cost(*tokens, **cached) == pytest.approx([4.6, 10])
    assert Price(input=10, output=0).cost(*tokens, **cached) == pytest.approx([10, 10])
    with pytest.raises(InputError, match="plain input"):
        Price(cached_input=1)
