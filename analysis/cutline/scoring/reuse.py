"""One model's view of the cache: which held replies it may use, and in what form."""

from collections.abc import Sequence

from cutline.scoring.backends import backend_class
from cutline.scoring.cache import Cache, cache_key
from cutline.scoring.messages import Reply
from cutline.scoring.setups import ModelSetup
from cutline.scoring.variants import Item


class ModelCache:
    def __init__(self, cache: Cache, setup: ModelSetup) -> None:
        self._cache, self._setup, self._backend = cache, setup, backend_class(setup)
        self.identity, self._first_identity = setup.identity(), setup.first_identity()

    def find(self, items: Sequence[Item]) -> dict[bytes, Reply]:
        found = self._cache.find([item.key for item in items])
        if self._first_identity:
            found |= self._carried_over([item for item in items if item.key not in found], self._first_identity)
        return {key: self._backend.reread(reply) for key, reply in found.items()}

    def keep(self, items: Sequence[Item], replies: Sequence[Reply]) -> None:
        self._cache.keep(zip((item.key for item in items), replies, strict=True))

    def _carried_over(self, items: Sequence[Item], identity: str) -> dict[bytes, Reply]:
        """Replies under an earlier identity that the model would still give. They are copied under today's."""
        by_key = {cache_key(identity, item.request.text(), draw=item.draw): item for item in items}
        held = self._cache.find(list(by_key))
        valid = self._backend.carry_over(self._setup, {by_key[key].key: reply for key, reply in held.items()})
        self._cache.keep(valid.items())
        return valid
