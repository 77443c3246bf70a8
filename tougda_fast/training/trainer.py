"""One fit, from two domains to a model: preprocess, choose the batching, plan, and run the loop."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from tougda_fast import memory
from tougda_fast.backends.choice import backend_name, keeping_freed_memory, use_backend
from tougda_fast.data import Domain
from tougda_fast.errors import InputError
from tougda_fast.loaders.levels import Level, level_of
from tougda_fast.loaders.sizing import Batching, Workload
from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.preprocessing.preprocessor import Preprocessor
from tougda_fast.preprocessing.transforms import dense
from tougda_fast.read_options import DEFAULT_OPTIONS
from tougda_fast.settings import deciding
from tougda_fast.targets import Classification, TargetType
from tougda_fast.training import distributed
from tougda_fast.training.checkpoint import Checkpoint
from tougda_fast.training.isolation import own_generators, plain_torch
from tougda_fast.training.loop import Epoch, History, train
from tougda_fast.training.model import Model
from tougda_fast.training.network import Network, Shape, footprint
from tougda_fast.training.recipe import RecipeInput, Setup
from tougda_fast.training.run import Identity, Run
from tougda_fast.training.settings import Settings
from tougda_fast.training.task import Task
from tougda_fast.training.user_encoder import with_dense_features

_log = logging.getLogger("tougda_fast")


class Fit(NamedTuple):
    """A fit as it stands: finished, or at the end of an epoch."""

    model: Model
    history: History
    backend: str | None  # the name of the one that ran, unless the model was loaded
    batching: Batching | None
    members: dict[str, float]  # the weights in any committee, once the fit has finished


class Trainer:
    """Fits one run to a source and a target. Under `torch.distributed`, every rank makes one.

    The target's labels are dropped here, before anything else sees the data.
    """

    def __init__(self, run: Run, source: Domain, target: Domain) -> None:
        self._run = run
        self._source = source.without_empty_graphs()
        self._target = target.without_labels().without_empty_graphs()
        self._target_type: TargetType = Classification.fit(self._source)
        self._level: Level = level_of(source, target)
        run.method.check_takes(self._level)
        if distributed.rank_and_ranks()[1] > 1 and not run.method.samples:
            raise InputError(f"The method {run.method.name} runs in one process only.")

    @plain_torch()
    def fit(
        self,
        after_epoch: Callable[[Epoch, Fit], None] | None = None,
        checkpoint: Path | None = None,
        checkpoint_seconds: float = 10.0,
    ) -> Fit:
        """Train to the end.

        Args:
            after_epoch: is given each epoch, and the fit so far. It cannot affect the run.
            checkpoint: a file to keep the run's state in, and to resume it from.
            checkpoint_seconds: the time between two writes of that file.
        """
        run = self._run
        if checkpoint and checkpoint.is_dir():
            raise InputError(f"`checkpoint=` must name a file, but {checkpoint} is a folder.")
        with use_backend(run.backend):
            backend = backend_name(run.device)
        with (
            own_generators(run.seed, run.device),
            memory.planning_for(run.recipe.asked(run.changes).memory_gb),
        ):
            preprocessor, pair, (settings, extras) = self._preprocess()
            self._check_ranks_agree(pair, settings)
            saver = self._checkpoint(checkpoint, checkpoint_seconds, pair, settings)
            if batching := self._level.batching(self._workload(pair, settings), saver.batching):
                _log.info(batching.reason, extra={"topic": "batching"})
                settings = replace(settings, **batching.chosen)
            with use_backend(run.backend), keeping_freed_memory():
                task = self._task(pair, Setup(settings, extras))
                plan = run.method.plan(task)
                model = self._model(preprocessor, plan.phases[-1].network, task)
                history = saver.restore(plan)
                capture = run.cuda_graph and run.device.type == "cuda"
                for epoch in train(plan, task.scheduler, len(history), capture):
                    history.append({"phase": epoch.phase.name, "losses": epoch.losses})
                    saver.save_if_due(plan, batching, history)
                    if after_epoch:
                        so_far = replace(model, network=epoch.phase.network)
                        with own_generators(run.seed, run.device):
                            after_epoch(epoch, Fit(so_far, history, backend, batching, {}))
        model.network.zero_grad()
        return Fit(model, history, backend, batching, plan.members())

    def _preprocess(self) -> tuple[Preprocessor, Preparation, Setup]:
        """Features are prepared on the CPU, whatever the device."""
        run, source, target = self._run, self._source, self._target
        fixed = run.fixed_settings(self._level)
        coding = Preprocessor.coding(source, target, run.recipe.asked(fixed).edge_features)
        for note in coding.notes:
            _log.info(f"In both domains, {note}")
        pair = Preparation(coding(source), coding(target), self._target_type.encode(source))
        setup = run.recipe.prepare(RecipeInput(pair, coding, self._target_type, fixed, run.seed))
        return coding.then(pair.chain), pair, setup

    def _check_ranks_agree(self, pair: Preparation, settings: Settings) -> None:
        if distributed.rank_and_ranks()[1] == 1:
            return
        asked = repr((self._run.seed, deciding(vars(settings)))).encode()
        distributed.check_agreement("its settings or seed", torch.tensor(list(asked)))
        distributed.check_agreement("the source's labels", pair.labels)
        for domain in pair.source, pair.target:
            edges = domain.edge_index
            sizes = torch.tensor([*domain.x.shape, edges.shape[1], edges.sum()])
            distributed.check_agreement("its graphs", sizes)
            rows = torch.tensor(dense(domain.x[:: 1 + domain.x.shape[0] // 64]))
            distributed.check_agreement("its features", rows, tolerance=0.01)

    def _checkpoint(
        self, path: Path | None, seconds: float, pair: Preparation, settings: Settings
    ) -> Checkpoint:
        identity = Identity({}, "", False)  # digests take time, and only a file needs them
        if path and distributed.is_first():
            identity = self._run.identity(self._source, self._target, pair, settings)
        # Unlike machines round their features differently, so rank 0's word stands.
        return Checkpoint(path, Identity(*distributed.json_from_first(identity)), seconds)

    def _workload(self, pair: Preparation, settings: Settings) -> Workload:
        run, domains, obstacle = self._run, [pair.source, pair.target], None
        if not run.method.samples:
            obstacle = f"the method {run.method.name} trains on whole graphs only"
        elif run.encoder is not None and settings.sampling != "on":
            obstacle = 'an encoder of your own is sampled only with `sampling="on"`'
        if run.encoder is not None:  # sized as the dense features that it will get
            domains = [d._replace(x=np.broadcast_to(np.float32(0), d.x.shape)) for d in domains]
        size_given, ranks = "batch_size" in run.changes, distributed.rank_and_ranks()[1]
        return Workload(
            domains, settings, footprint(settings), run.device, size_given, ranks, obstacle
        )

    def _task(self, pair: Preparation, setup: Setup) -> Task:
        run, target_type, (settings, extras) = self._run, self._target_type, setup
        source, target = pair.source, pair.target
        if run.encoder is not None:
            source, target = with_dense_features(source), with_dense_features(target)
        edge_features = 0 if source.edge_attr is None else source.edge_attr.shape[1]
        shape = Shape(source.x.shape[1], edge_features, target_type.outputs, self._level)
        labelled = target_type.is_labelled(pair.labels).numpy()
        draws = run.seed, *distributed.rank_and_ranks()
        scheduler = self._level.scheduler((source, target), labelled, settings, run.device, draws)

        def new_network() -> Network:
            return run.method.new_network(shape, settings, run.encoder).to(run.device)

        labels = pair.labels.to(run.device)
        return Task(
            settings, shape, target_type, scheduler, new_network, labels, target.num_samples, extras
        )

    def _model(self, preprocessor: Preprocessor, network: Network, task: Task) -> Model:
        run, source, target = self._run, self._source, self._target
        arguments = {"recipe": run.recipe.name, "seed": run.seed, "method": run.method.name}
        reading = {
            "source": source.reading or target.reading or DEFAULT_OPTIONS,
            "target": target.reading or source.reading or DEFAULT_OPTIONS,
        }
        return Model(
            preprocessor=preprocessor,
            network=network,
            target_type=task.target_type,
            shape=task.shape,
            settings=task.settings,
            arguments=arguments | run.changes,
            reading=reading,
            device=run.device,
            backend=run.backend,
        )
