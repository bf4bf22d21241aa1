"""A cache of the models that the panels query."""

from cachetools import LRUCache

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.model.model import Model
from bizrec_widgets.scoring.recommender import Recommender

_MAX_MODEL_COUNT = 8


class ModelCache:
    """The most recently used models, which share one fit cache. Not thread-safe."""

    def __init__(self) -> None:
        self._fit_cache = Cache()
        self._models: LRUCache[Recommender, Model] = LRUCache(_MAX_MODEL_COUNT)

    def get_model(self, recommender: Recommender, cases: CaseBase) -> Model:
        """Return the cached model of `cases`, or create one that is fitted lazily."""
        model = self._models.get(recommender)
        if model is None or model.cases is not cases:
            recommender.check(cases)
            self._fit_cache.start_round()
            model = self._models[recommender] = Model(recommender, cases, self._fit_cache)
        return model

    def clear(self) -> None:
        self._fit_cache = Cache()  # A model that the user still holds keeps the previous one.
        self._models.clear()
