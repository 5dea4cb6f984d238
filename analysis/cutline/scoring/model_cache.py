"""One model's view of the cache: which held replies it may use, and in what form."""

from collections.abc import Sequence

from cutline.scoring.cache import Cache
from cutline.scoring.messages import Reply
from cutline.scoring.setups import ModelSetup
from cutline.scoring.upgrades import upgraded
from cutline.scoring.variants import Item


class ModelCache:
    """With `rescore`, a reply whose score is only an estimate counts as not held, and a new one takes its place."""

    def __init__(self, cache: Cache, setup: ModelSetup, *, rescore: bool = False) -> None:
        self._cache, self._setup, self._rescore = cache, setup, rescore
        self.identity = setup.identity()

    def find(self, items: Sequence[Item]) -> dict[bytes, Reply]:
        requests = {item.key: item.request for item in items}
        held = self._cache.find(list(requests))
        found = {key: upgraded(self._setup, requests[key], reply) for key, reply in held.items()}
        return {key: reply for key, reply in found.items() if not (self._rescore and reply.reread == "estimated")}

    def keep(self, items: Sequence[Item], replies: Sequence[Reply]) -> None:
        self._cache.keep(zip((item.key for item in items), replies, strict=True), replace=self._rescore)
