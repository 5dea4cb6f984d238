"""What a model's requests cost."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cutline.schema.errors import InputError

if TYPE_CHECKING:
    from cutline.schema.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Price:
    """Dollars per million tokens and per call; the parts add up. None is unknown, not free.

    Input tokens that a host read from its prompt cache, or wrote to it, cost `input` unless they have their own price.
    """

    input: float | None = None
    output: float | None = None
    per_call: float | None = None
    cached_input: float | None = None
    cache_write: float | None = None
    example: bool = False

    def __post_init__(self) -> None:
        for value in (self.input, self.output, self.per_call, self.cached_input, self.cache_write):
            if value is not None and not (math.isfinite(value) and value >= 0):
                raise InputError(f"{value} is not a price.", remedy="Give a number of dollars, 0 or more.")
        if self.input is None and (self.cached_input, self.cache_write) != (None, None):
            raise InputError("A price for cached tokens needs one for plain input tokens.", remedy="Give that too.")

    @property
    def known(self) -> bool:
        return any(part is not None for part in (self.input, self.output, self.per_call))

    @property
    def lacks_a_token_price(self) -> bool:
        """Input tokens have a price and output tokens have none, or the other way round."""
        return (self.input is None) != (self.output is None)

    def cost(
        self,
        input_tokens: "Floats",
        output_tokens: "Floats",
        recorded: "Floats | None" = None,
        *,
        cached_tokens: "Floats | None" = None,
        cache_write_tokens: "Floats | None" = None,
    ) -> "Floats":
        """Dollars per request, NaN where unknown. A `recorded` cost counts only when no price is set.

        Cached and cache-write tokens are a part of `input_tokens`.
        """
        import numpy as np  # every command reads the settings, and not all need NumPy

        if not self.known:
            return np.full(len(input_tokens), np.nan) if recorded is None else recorded
        total = np.full(len(input_tokens), float(self.per_call or 0))
        if self.input is None and self.output is None:
            return total
        for price, counted in ((self.cached_input, cached_tokens), (self.cache_write, cache_write_tokens)):
            if price is not None and counted is not None:
                share = np.minimum(np.nan_to_num(counted), input_tokens)
                total += share * (price / 1e6)
                input_tokens = input_tokens - share
        for price, tokens in ((self.input, input_tokens), (self.output, output_tokens)):
            if price is None:
                total[tokens > 0] = np.nan
            elif price > 0:
                total += tokens * (price / 1e6)
        return total
