"""An estimator whose view of both domains can be studied after the fit."""

from typing import Any

from ..data.batching import Pack, Prepared
from ..data.preparation import Preparation
from ..estimator import TOUGDA
from ..training.task import Task


class Inspected(TOUGDA):
    """Pass `prepared_source_` to `predict` or `embed` to see the source as training did.

    The source itself would be prepared with the target's statistics, like any other data.
    `prepared_target_` only saves the time of preparing the target again.
    """

    prepared_source_: Prepared
    prepared_target_: Prepared

    def _task(self, pair: Preparation, *args: Any, **kwargs: Any) -> Task:
        self.prepared_source_ = self._readable(pair.source)
        self.prepared_target_ = self._readable(pair.target)
        return super()._task(pair, *args, **kwargs)

    def _pack(self, data: Any) -> Pack:
        return Pack([data], self.device) if isinstance(data, Prepared) else super()._pack(data)
