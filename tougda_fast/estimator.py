"""The public face: arguments in, the trainer called, results out."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch

from tougda_fast.backends.choice import resolve_device
from tougda_fast.data import Domain, as_domain
from tougda_fast.data.arrays import Array
from tougda_fast.data.loading import read_target
from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import DomainName
from tougda_fast.methods import all_methods, find_method, find_recipe
from tougda_fast.ops.checks import check_choice
from tougda_fast.ops.segments import REDUCTIONS, layout
from tougda_fast.persistence.model_folder import load_model, save_model
from tougda_fast.read_options import DEFAULT_OPTIONS
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.isolation import plain_torch
from tougda_fast.training.loop import Epoch, History
from tougda_fast.training.method import Method
from tougda_fast.training.model import Model
from tougda_fast.training.network import Network
from tougda_fast.training.run import Run
from tougda_fast.training.trainer import Fit, Trainer
from tougda_fast.training.user_encoder import EncoderSource

if TYPE_CHECKING:
    from sklearn.utils import Tags

_SETTINGS = [declared.name for declared in fields(TougdaSettings)]


class NotFittedError(InputError, AttributeError):
    """As scikit-learn's, it is an `AttributeError` too, so `hasattr(model, "classes_")` works."""


class TOUGDA:
    """Learns from a labelled source, and predicts the labels of a target that differs.

    Data may be a `Domain`, a benchmark's name, a path, PyG `Data` or networkx graphs. One graph has
    its nodes classified; a list or data set has its graphs classified.

    The estimator follows scikit-learn's conventions, so `sklearn.base.clone` works on it.

    Args:
        recipe: "auto" chooses its settings from the data; "paper" has the paper's.
        seed: decides every random draw of a fit. The caller's generators are left as they were.
        method: "tougda"; a baseline such as "gcn", which has its own settings and no recipe; or a
            `Method` of your own.
        device: "auto", "cpu", "cuda", or one GPU, such as "cuda:1".
        backend: "auto", "cpu", "triton", "cuda" or "reference".
        encoder: in place of the gated encoder, a module called as `encoder(x, edge_index)`, which
            is copied and gets the features as given; or a function from the width of the prepared
            features to such a module.
        cuda_graph: on a GPU, capture and replay the full-batch step.
        **settings: any setting, such as `epochs=50`, in place of the recipe's value. None leaves
            it to the recipe.

    Raises:
        InputError: an argument is unknown, of the wrong type or out of range.

    Examples:
        >>> from tougda_fast import TOUGDA
        >>> from tougda_fast.data.generated import generated_pair
        >>> source, target = generated_pair(200)
        >>> model = TOUGDA(epochs=20).fit(source, target)
        >>> model.predict_proba(target).shape
        (200, 4)
        >>> model.score(source, domain="source") > 0.5
        True
        >>> model.set_params(method="gcn")
        TOUGDA(method='gcn', epochs=20)
    """

    def __init__(
        self,
        recipe: str = "auto",
        seed: int = 0,
        *,
        method: str | Method = "tougda",
        device: str | torch.device = "auto",
        backend: str = "auto",
        encoder: EncoderSource | None = None,
        cuda_graph: bool = False,
        **settings: Any,
    ) -> None:
        self.recipe, self.seed, self.method = recipe, seed, method
        self.device, self.backend = device, backend
        self.encoder, self.cuda_graph = encoder, cuda_graph
        vars(self).update(dict.fromkeys(_SETTINGS))
        self._fit: Fit | None = None
        self.set_params(**settings)

    def fit(
        self,
        source: object,
        target: object,
        *,
        observer: Callable[[Epoch], None] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_seconds: float = 10.0,
    ) -> TOUGDA:
        """Train on the source's labels, and on the target without its own.

        If one of the two is a `Domain` that was read from files, a path for the other is read with
        the same options.

        Args:
            source: the labelled data.
            target: the data to adapt to. Any labels that it has are dropped.
            observer: called after each epoch. It may predict with this model, and cannot affect it.
            checkpoint: a file that keeps the state of the run, and is resumed if it exists.
            checkpoint_seconds: the time between two writes of that file.

        Returns:
            The estimator itself.
        """
        run, before = check_arguments(**self.get_params()), self._fit
        known = (data.reading for data in (target, source) if isinstance(data, Domain))
        options = next(filter(None, known), DEFAULT_OPTIONS)
        trainer = Trainer(
            run, as_domain(source, options), read_target(partial(as_domain, target), options)
        )

        def after_epoch(epoch: Epoch, so_far: Fit) -> None:
            self._fit = so_far
            if observer:
                observer(epoch)

        try:
            path = Path(checkpoint) if checkpoint else None
            self._fit = trainer.fit(after_epoch if observer else None, path, checkpoint_seconds)
        except BaseException:
            self._fit = before  # an interrupted fit leaves no half-trained model behind
            raise
        return self

    def predict(self, data: object, *, domain: DomainName = "target") -> Array:
        """Predict a label for each node, or for each graph.

        Args:
            data: anything that `fit` takes, with the features that the model was fitted on.
            domain: whose preprocessing statistics to use. Pass "source" for data that comes from
                the source's population.

        Returns:
            `[samples]`, in the source's own label values. A graph with no nodes, such as a molecule
            that could not be read, gets None.
        """
        return self.model_.target_type.decode(self.predict_proba(data, domain=domain))

    def predict_proba(self, data: object, *, domain: DomainName = "target") -> Array:
        """Predict the probability of each class. The arguments are those of `predict`.

        Returns:
            `[samples, classes]`, with columns in the order of `classes_`.
        """
        return self.model_.probabilities(self.model_.pack(data, domain))

    def embed(self, data: object, *, domain: DomainName = "target") -> Array:
        """Embed each node or graph. The arguments are those of `predict`.

        Returns:
            `[samples, width]`: what the classifier's last, linear layer sees.
        """
        return self.model_.embeddings(self.model_.pack(data, domain))

    def keep_probability(self, data: object, *, domain: DomainName = "target") -> Array:
        """Show which edges the gates keep. The arguments are those of `predict`.

        Returns:
            `[layers, edges]`: the chance that each gate keeps each edge of `data`, in its order.
        """
        return self.model_.keep_probabilities(self.model_.pack(data, domain))

    def score(self, data: object, *, domain: DomainName = "target") -> float:
        """Score the predictions for `data` against its labels. The arguments are as in `predict`.

        Returns:
            The accuracy on the labelled samples, from 0 to 1.

        Raises:
            InputError: `data` has no labels.
        """
        labelled, target_type = self.model_.read(data, domain), self.model_.target_type
        if labelled.y is None:
            raise InputError(f"{labelled.name} has no labels to score the predictions against.")
        scores = target_type.scores(labelled, self.predict_proba(labelled, domain=domain))
        return scores[target_type.main_score]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a folder. If that fails, a model already there stays whole."""
        save_model(self.model_, Path(folder))

    @classmethod
    @plain_torch()
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        device: str | torch.device = "auto",
        backend: str = "auto",
        encoder: EncoderSource | None = None,
        method: str | Method = "tougda",
    ) -> TOUGDA:
        """Open a saved model.

        Args:
            folder: what `save` wrote, or the `model` folder of a run.
            device: where to predict.
            backend: which kernels to predict with.
            encoder: your own, if the model was fitted with one.
            method: your own `Method`, if the model was fitted with one.

        Returns:
            A fitted estimator, with the arguments that the saved one had.

        Raises:
            InputError: the folder holds no model, or a damaged one.
        """
        given = find_method(method)
        methods = all_methods() | {given.name: given}
        model = load_model(Path(folder), methods, encoder, resolve_device(str(device)), backend)
        is_given = model.arguments["method"] == given.name
        estimator = cls(device=device, backend=backend, encoder=encoder)
        estimator.set_params(**model.arguments | ({"method": method} if is_given else {}))
        estimator._fit = Fit(model, [], None, None, {})
        return estimator

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every argument and setting by name, as given. A setting left to the recipe is None.

        Args:
            deep: has no effect, since no argument is an estimator. scikit-learn passes it.
        """
        return {name: getattr(self, name) for name in (*_DEFAULTS, *_SETTINGS)}

    def set_params(self, **params: Any) -> TOUGDA:
        """Change arguments or settings for the next `fit`, and return the estimator.

        Raises:
            InputError: one is unknown or invalid. Then none is changed.
        """
        check_arguments(**self.get_params() | params)
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        params = self.get_params().items()
        changed = (f"{name}={value!r}" for name, value in params if value != _DEFAULTS.get(name))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def __sklearn_tags__(self) -> Tags:
        """What inheriting from `BaseEstimator` would give, without importing it at start-up."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())

    @property
    def _fitted(self) -> Fit:
        if self._fit is None:
            raise NotFittedError("This model has not been fitted: call fit(source, target) first.")
        return self._fit

    @property
    def model_(self) -> Model:
        """All that prediction needs: the preprocessor, the network, settings and classes."""
        return self._fitted.model

    @property
    def classes_(self) -> Array:
        """The source's label values, sorted."""
        return self.model_.target_type.classes

    @property
    def settings_(self) -> TougdaSettings:
        """Every setting, as the fit used it."""
        return cast(TougdaSettings, self.model_.settings)

    @property
    def network_(self) -> Network:
        """The trained module. A user's encoder is `network_.encoder.module`."""
        return self.model_.network

    @property
    def device_(self) -> torch.device:
        """Where the trained module is."""
        return self.model_.device

    @property
    def history_(self) -> History:
        """Each epoch's `phase` and mean `losses`. Empty for a loaded model."""
        return self._fitted.history

    @property
    def members_(self) -> dict[str, float]:
        """Each committee member's weight in the vote that the student learned. They add up to 1.

        Empty for a loaded model, and for any recipe or method but `auto`.
        """
        return self._fitted.members

    @property
    def backend_(self) -> str | None:
        """The name of the back end that the fit ran on. None for a loaded model."""
        return self._fitted.backend

    @property
    def batching_(self) -> str | None:
        """A sentence on whether the fit used full batch or sampling, and why. It is also logged.

        None for sets of graphs, and for a loaded model.
        """
        batching = self._fitted.batching
        return batching.reason if batching else None


_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(TOUGDA).parameters.items()
    if parameter.kind != parameter.VAR_KEYWORD
}


def check_arguments(**params: Any) -> Run:
    """The run that some of the estimator's arguments and settings ask for.

    Raises:
        InputError: one is unknown, of the wrong type or out of range.
    """
    given = _DEFAULTS | params
    method, seed = find_method(given["method"]), given["seed"]
    recipe = find_recipe(given["recipe"], method)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"`seed=` must be a whole number, 0 or more, not {seed!r}.")
    left_open = {name for name in _SETTINGS if given.get(name) is None}
    changes = TougdaSettings.checked(
        {name: value for name, value in given.items() if name not in {*_DEFAULTS, *left_open}}
    )
    for reduction in (readout := recipe.asked(changes).readout.split("+")):
        check_choice("`readout=`", reduction, REDUCTIONS)
    layout(readout)
    return Run(
        method=method,
        recipe=recipe,
        changes=changes,
        seed=int(seed),
        device=resolve_device(str(given["device"])),
        backend=given["backend"],
        encoder=given["encoder"],
        cuda_graph=given["cuda_graph"],
    )
