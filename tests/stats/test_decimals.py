from decimal import ROUND_FLOOR, Decimal

import numpy as np
import pytest

from cutline.stats.decimals import shortest


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("scale", [1, 1e-4, 300])
def test_a_short_threshold_treats_every_case_alike_and_none_is_shorter(sign, scale):
    known = np.sort(np.random.default_rng(0).normal(size=300) * scale)
    for exact, short in zip(known, sign * shortest(sign * known, known, sign), strict=True):
        cuts = (float(Decimal(exact).quantize(Decimal(10) ** -places, ROUND_FLOOR)) for places in range(16))
        assert short == next(cut for cut in cuts if ((known >= cut) == (known >= exact)).all())


def test_a_typed_value_and_no_threshold_are_left_alone():
    np.testing.assert_array_equal(shortest(np.array([0.45, np.nan]), np.array([0.1, 0.9])), [0.45, np.nan])
