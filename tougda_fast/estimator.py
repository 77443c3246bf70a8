"""Fit, predict, save and load."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tougda_fast import memory
from tougda_fast.backends.choice import (
    backend_name,
    keeping_freed_memory,
    resolve_device,
    use_backend,
)
from tougda_fast.baselines import METHODS, find_method, users_code
from tougda_fast.data import Domain, as_domain
from tougda_fast.data.arrays import Array, is_instance
from tougda_fast.errors import InputError
from tougda_fast.loaders import sizing
from tougda_fast.loaders.batching import (
    FullBatch,
    GraphBatches,
    Limits,
    Pack,
    Prepared,
    Scheduler,
    Unpacked,
)
from tougda_fast.loaders.sampling import SampledBatches
from tougda_fast.nn.encoder import GIBEncoder
from tougda_fast.ops.checks import check_choice
from tougda_fast.ops.segments import layout
from tougda_fast.persistence.model import Model, load_model, new_network, save_model
from tougda_fast.preprocessing.pipeline import Pipeline
from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.preprocessing.transforms import dense
from tougda_fast.tougda import recipes
from tougda_fast.training import distributed, fingerprint, layerwise
from tougda_fast.training.checkpoint import Checkpoint, recorded_batching, run_identity
from tougda_fast.training.isolation import own_generators, plain_torch
from tougda_fast.training.loop import Epoch, Plan, train
from tougda_fast.training.method import Method
from tougda_fast.training.network import Network, Shape
from tougda_fast.training.settings import Settings, checked_changes, deciding
from tougda_fast.training.task import Task
from tougda_fast.training.user_encoder import EncoderSource, new_module

Observer = Callable[[Epoch], None]


class TOUGDA:
    """Learns from a labelled source, and predicts the labels of a target that differs.

    Data may be a `Domain`, a benchmark's name, a path, PyG `Data` or networkx graphs. One graph has
    its nodes classified; a list or data set has its graphs classified.

    Args:
        recipe: "auto" chooses its settings from the data; "paper" has the paper's.
        seed: decides every random draw of a fit. The caller's generators are left as they were.
        method: "tougda"; a baseline such as "gcn", which has its own settings and no recipe; or a
            `Method` of your own.
        device: "auto", "cpu", "cuda" or "cuda:<number>".
        backend: "auto", "cpu", "triton", "cuda" or "reference".
        encoder: in place of the gated encoder, a module called as `encoder(x, edge_index)`, which
            is copied and gets the features as given; or a function from the width of the prepared
            features to such a module.
        cuda_graph: on a GPU, capture and replay the full-batch step.
        settings: any field of `Settings`, in place of the recipe's value.

    Attributes:
        history_: after `fit`, each epoch's `phase` and mean `losses`.
        backend_: after `fit`, the name of the back end that ran.
        batching_: from the first epoch on, a sentence on whether networks are trained in full batch
            or by sampling, and why. It is also logged. None for sets of graphs.
    """

    def __init__(
        self,
        recipe: str = "auto",
        seed: int = 0,
        *,
        method: str | Method = "tougda",
        device: str = "auto",
        backend: str = "auto",
        encoder: EncoderSource | None = None,
        cuda_graph: bool = False,
        **settings: Any,
    ) -> None:
        check_choice("recipe", recipe, recipes.RECIPES)
        self._method = find_method(method)
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
            raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
        self.changes = checked_changes(settings)
        checked = Settings(**self.changes)
        layout(checked.readout.split("+"))
        self.recipe, self.seed, self.method = recipe, int(seed), self._method.name
        self.device, self.backend = resolve_device(str(device)), backend
        self.encoder, self.cuda_graph = encoder, cuda_graph
        self._model: Model | None = None
        self._memory_gb = checked.memory_gb

    @plain_torch()
    def fit(
        self,
        source: Any,
        target: Any,
        *,
        observer: Observer | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_seconds: float = 10.0,
    ) -> "TOUGDA":
        """Train on the source's labels and on the target without its own.

        Args:
            observer: called after each epoch. It may predict with this model, and cannot affect it.
            checkpoint: a file that is written every `checkpoint_seconds`, and resumed if it exists.
        """
        if checkpoint and Path(checkpoint).is_dir():
            raise InputError(f"checkpoint must name a file, but {checkpoint} is a folder.")
        target = as_domain(target).without_labels().without_empty_graphs()
        source = as_domain(source).without_empty_graphs()
        with use_backend(self.backend):
            self.backend_ = backend_name(self.device)
        with (
            own_generators(self.seed, self.device),
            memory.planning_for(self._memory_gb),
            distributed.first_ranks_file(checkpoint) as path,
        ):
            classes, labels = _class_numbers(source)
            pipeline, pair, settings = self._prepare(source, target, labels)
            identity, saver = "0" * 64, None
            _check_ranks_agree(pair, settings, self.seed)
            if path:
                run = self.method, self.seed, self.device, settings
                identity = run_identity(*run, pair.source, pair.target, labels, *self._own(pair))
            # Unlike machines round their features differently, so rank 0's word stands.
            identity = bytes(distributed.from_first(torch.tensor([*identity.encode()]))).decode()
            recorded = recorded_batching(path, identity) if path else None
            batching = self._batching(pair, settings, recorded)
            settings = replace(settings, **batching.chosen if batching else {})
            with use_backend(self.backend), keeping_freed_memory():
                task = self._task(pair, settings, len(classes))
                plan = self._method.plan(task)
                if path:
                    saver = Checkpoint(path, identity, plan, checkpoint_seconds, batching)
                arguments = {"recipe": self.recipe, "seed": self.seed, "method": self.method}
                network = plan.phases[-1].network
                model = Model(
                    pipeline, network, task.shape, settings, classes, arguments | self.changes
                )
                self._train(model, plan, task.scheduler, saver, observer)
        network.zero_grad()
        self._model = model
        return self

    def _own(self, pair: Preparation) -> list[Any]:
        """What decides this run, but shows in neither the method's name nor the settings."""
        own = [users_code(self._method)]
        if self.encoder is not None:
            with own_generators(self.seed, self.device):
                module = new_module(self.encoder, pair.source.x.shape[1])
            own.append(fingerprint.of_module(module))
        if pair.source.ptr is None and self.changes.get("batch_size") == Settings.batch_size:
            own.append("sampled")
        return [part for part in own if part]

    def _prepare(
        self, source: Domain, target: Domain, labels: Tensor
    ) -> tuple[Pipeline, Preparation, Settings]:
        """Features are prepared on the CPU, whatever the device."""
        own = self._method.settings_for(source.ptr is not None)
        recipe, changes = ("paper", dict(own)) if own else (self.recipe, {})
        if isinstance(self.encoder, torch.nn.Module):
            changes["features"] = "given"
        elif self.encoder and source.ptr is not None:
            changes["features"] = "scaled"  # subtree names are too many to hand over dense
        changes |= self.changes
        edge_features = Settings(**recipes.RECIPES[recipe] | changes).edge_features
        coding = Pipeline.coding(source, target, edge_features)
        coded = coding(source), coding(target)
        pair = Preparation(*coded, labels)
        settings = recipes.prepare(pair, recipe, changes)
        return coding.then(pair.chain, *coded), pair, settings

    def _batching(
        self, pair: Preparation, settings: Settings, recorded: sizing.Batching | None
    ) -> sizing.Batching | None:
        """Choose between full batch and sampling, and say which."""
        self.batching_: str | None = None
        obstacle, ranks = None, distributed.rank_and_ranks()[1]
        if ranks > 1 and not self._method.samples:
            raise InputError(f"The method {self.method} runs in one process only.")
        if pair.source.ptr is not None:
            return None
        if not self._method.samples:
            obstacle = f"the method {self.method} trains on whole networks only"
        elif self.encoder is not None and settings.sampling != "on":
            obstacle = 'an encoder of your own is sampled only if sampling is set to "on"'
        domains = [pair.source, pair.target]
        if self.encoder is not None:  # sized as the dense features that it will get
            domains = [d._replace(x=np.broadcast_to(np.float32(0), d.x.shape)) for d in domains]
        batching = (
            sizing.kept(recorded, ranks)
            if recorded
            else sizing.choose(domains, settings, self.changes, self.device, ranks, obstacle)
        )
        self.batching_ = batching.reason
        logging.getLogger("tougda_fast").info(batching.reason)
        return batching

    def _train(
        self,
        model: Model,
        plan: Plan,
        scheduler: Scheduler,
        saver: Checkpoint | None,
        observer: Observer | None,
    ) -> None:
        self.history_ = saver.restore() if saver else []
        before, capture = self._model, self.cuda_graph and self.device.type == "cuda"
        try:
            for epoch in train(plan, scheduler, len(self.history_), capture):
                self.history_.append({"phase": epoch.phase.name, "losses": epoch.losses})
                if saver and not distributed.rank_and_ranks()[0]:
                    saver.save_if_due(self.history_)
                if observer:
                    self._model = replace(model, network=epoch.phase.network)
                    with own_generators(self.seed, self.device):
                        observer(epoch)
        finally:
            self._model = before  # an interrupted fit leaves no half-trained model behind

    def _task(self, pair: Preparation, settings: Settings, classes: int) -> Task:
        source, target = self._readable(pair.source), self._readable(pair.target)
        edge_features = 0 if source.edge_attr is None else source.edge_attr.shape[1]
        shape = Shape(source.x.shape[1], edge_features, classes, source.ptr is not None)
        scheduler: Scheduler
        draws = self.seed, *distributed.rank_and_ranks()
        if shape.whole_graphs:
            scheduler = GraphBatches(source, target, self.device, _limits(settings), *draws)
        elif settings.sampling == "on":
            labelled, sampling = (pair.labels >= 0).numpy(), sizing.sampling_of(settings)
            scheduler = SampledBatches(source, target, labelled, self.device, sampling, *draws)
        else:
            scheduler = FullBatch(source, target, self.device)

        def network() -> Network:
            return new_network(self._method, shape, settings, self.encoder).to(self.device)

        return Task(
            settings, shape, scheduler, network, pair.labels.to(self.device), target.num_samples
        )

    def predict(self, data: Any) -> Array:
        """One of the source's own label values for each node, or for each graph, in order.

        A graph with no nodes, such as a molecule that could not be read, gets None.
        """
        probabilities = self.predict_proba(data)
        labels, missing = self.classes_[probabilities.argmax(axis=1)], np.isnan(probabilities[:, 0])
        return np.where(missing, None, labels.astype(object)) if missing.any() else labels

    def predict_proba(self, data: Any) -> Array:
        """`[samples, classes]`, with columns in the order of `classes_`."""
        return self._infer(data, "logits").softmax(1).numpy()

    def embed(self, data: Any) -> Array:
        """`[samples, width]`: what the classifier's last, linear layer sees."""
        return self._infer(data, "embedding").numpy()

    @plain_torch()
    def keep_probability(self, data: Any) -> Array:
        """`[layers, edges]`: the chance that each gate keeps each edge of `data`, in its order."""
        encoder = self.model_.network.encoder
        if not isinstance(encoder, GIBEncoder):
            raise InputError("Only the built-in encoder can report its gates.")
        with memory.planning_for(self._memory_gb):
            pack = self._pack(data)
            with use_backend(self.backend), self.network_.evaluating():
                if isinstance(pack, Unpacked):
                    return layerwise.keep_probability(encoder, pack.domain).numpy()
                alphas = encoder.keep_probability(*pack.whole()[:4])
        return torch.empty_like(alphas).index_copy_(1, pack.edge_order, alphas).cpu().numpy()

    @property
    def classes_(self) -> Array:
        """The source's label values, sorted."""
        return self.model_.classes

    @property
    def settings_(self) -> Settings:
        """Every setting, as the fit used it."""
        return self.model_.settings

    @property
    def network_(self) -> Network:
        """The trained module. A user's encoder is `network_.encoder.module`."""
        return self.model_.network

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model. If that fails, a model already in the folder stays whole."""
        save_model(self.model_, Path(folder))

    @classmethod
    @plain_torch()
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        device: str = "auto",
        backend: str = "auto",
        encoder: EncoderSource | None = None,
        method: str | Method = "tougda",
    ) -> "TOUGDA":
        """Open a saved model. One fitted with a user's `encoder` or `method` needs that again."""
        given = find_method(method)
        methods = METHODS | {given.name: given}
        model = load_model(Path(folder), encoder, methods)
        arguments: dict[str, Any] = model.arguments | {"method": methods[model.arguments["method"]]}
        estimator = cls(**arguments, device=device, backend=backend, encoder=encoder)
        model.network.to(estimator.device)
        estimator._model = model
        return estimator

    @property
    def model_(self) -> Model:
        """All that prediction needs: the features' pipeline, the network, settings and classes."""
        if self._model is None:
            raise InputError("This model has not been fitted: call fit(source, target) first.")
        return self._model

    def _readable(self, prepared: Prepared) -> Prepared:
        """A user's encoder takes dense features."""
        return prepared if self.encoder is None else prepared._replace(x=dense(prepared.x))

    def _domain(self, data: Any) -> Domain:
        if (
            self.model_.pipeline.whole_graphs
            and is_instance(data, "torch_geometric.data", "Data")
            and not hasattr(data, "ptr")
        ):
            data = [data]
        return as_domain(data, self.model_.reading)

    def _pack(self, data: Any) -> Pack | Unpacked:
        domain = self._readable(self.model_.pipeline(self._domain(data).without_empty_graphs()))
        if layerwise.can_take_apart(self.network_.encoder) and sizing.predicts_in_chunks(
            domain, self.settings_, self.device
        ):
            return Unpacked(domain, self.device)
        return Pack([domain], self.device)

    @plain_torch()
    def _infer(self, data: Any, field: str) -> Tensor:
        """A row for each sample. That of a graph with no nodes is NaN."""
        with memory.planning_for(self._memory_gb):
            data = self._domain(data)
            pack, limits = self._pack(data), _limits(self.settings_)
            batches = [pack] if isinstance(pack, Unpacked) else pack.in_order(limits)
            with use_backend(self.backend):
                found = self.network_.infer(batches, field).cpu()
        if not data.is_empty.any():
            return found
        rows = found.new_full((data.num_samples, found.shape[1]), torch.nan)
        rows[torch.from_numpy(~data.is_empty)] = found
        return rows


def _check_ranks_agree(pair: Preparation, settings: Settings, seed: int) -> None:
    if distributed.rank_and_ranks()[1] == 1:
        return
    asked = repr((seed, deciding(vars(settings)))).encode()
    distributed.check_agreement("its settings or seed", torch.tensor(list(asked)))
    distributed.check_agreement("the source's labels", pair.labels)
    for domain in pair.source, pair.target:
        sizes = torch.tensor([*domain.x.shape, domain.edge_index.shape[1], domain.edge_index.sum()])
        distributed.check_agreement("its graphs", sizes)
        rows = torch.tensor(dense(domain.x[:: 1 + domain.x.shape[0] // 64]))
        distributed.check_agreement("its features", rows, tolerance=0.01)


def _limits(settings: Settings) -> Limits:
    return Limits(settings.batch_size, settings.batch_nodes, settings.batch_entries)


def _class_numbers(source: Domain) -> tuple[Array, Tensor]:
    """The source's classes, and each sample's place among them, or -1."""
    if source.y is None:
        raise InputError(f"The source, {source.name}, has no labels.")
    classes, numbers = np.unique(source.y[source.labelled], return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"The source, {source.name}, has only one class, {classes[0]}. It needs two or more."
        )
    labels = np.full(source.num_samples, -1)
    labels[source.labelled] = numbers
    return classes, torch.from_numpy(labels)
