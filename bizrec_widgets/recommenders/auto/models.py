"""Lazy training of `Auto`'s models, memoised in memory and optionally on disk."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from threading import RLock
from typing import cast

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.recommenders.auto import disk_cache
from bizrec_widgets.recommenders.auto.forecast.model import ForecastModel, fit_forecast
from bizrec_widgets.recommenders.auto.holdings.model import HoldingsModel, fit_holdings


@dataclass(frozen=True, eq=False)
class AutoState:
    """The trained state of `Auto`, which a saved model stores by field name. The rest is recomputed from the cases."""

    holdings: HoldingsModel
    forecasts: tuple[ForecastModel, ...]


class ModelStore:
    """The trained models of one case base. They are small and slow to train, so none is evicted."""

    def __init__(self, cases: CaseBase) -> None:
        self.uses_disk = False  # Only `fit` enables it, so that evaluation folds write no files.
        self._cases = cases
        self._models: dict[tuple[Hashable, ...], object] = {}
        self._training_lock = RLock()

    @classmethod
    def from_cache(cls, cases: CaseBase, cache: Cache) -> ModelStore:
        """Return the store for `cases` in `cache`, creating it on first use."""
        return cache.fit_case_base(cls, cases)

    def get_holdings_model(self, excluded_folds: tuple[int, ...] = ()) -> HoldingsModel:
        """Return the holdings model trained without the nested folds `excluded_folds`."""
        return self._get_or_fit(HoldingsModel, fit_holdings, (excluded_folds,), self.uses_disk and not excluded_folds)

    def get_forecast_model(self, horizon: int, is_restock: bool) -> ForecastModel:
        """Return the cross-sell or restock model for `horizon` days."""
        return self._get_or_fit(ForecastModel, fit_forecast, (horizon, is_restock), self.uses_disk)

    def restore(self, state: AutoState) -> None:
        """Add the saved models in `state`, so that they are not trained again."""
        self._models[fit_holdings, ((),)] = state.holdings
        for model in state.forecasts:
            self._models[fit_forecast, (model.task.horizon, model.task.is_restock)] = model

    def _get_or_fit[T](
        self, model_class: type[T], fit: Callable[..., T], settings: tuple[Hashable, ...], uses_disk: bool
    ) -> T:
        """Return `fit(cases, *settings)`, memoised. Concurrent callers block until training has finished."""
        key = (fit, settings)
        if key not in self._models:
            with self._training_lock:
                if key not in self._models:
                    self._models[key] = (
                        self._load_or_fit(model_class, fit, settings) if uses_disk else fit(self._cases, *settings)
                    )
        return cast(T, self._models[key])

    def _load_or_fit[T](self, model_class: type[T], fit: Callable[..., T], settings: tuple[Hashable, ...]) -> T:
        """Read the model from the disk cache, or train it and write it there."""
        path = disk_cache.get_model_path(self._cases, f"{fit.__name__}{settings}")
        model = disk_cache.read_model(path, model_class)
        if model is None:
            model = fit(self._cases, *settings)
            disk_cache.write_model(path, model)
        return model
