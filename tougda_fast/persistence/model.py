"""A fitted model, and its folder: `model.json` and the weights file that it names."""

import hashlib
import json
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from tougda_fast import __version__
from tougda_fast.data import FeatureCoder, ReadOptions
from tougda_fast.data.arrays import Array
from tougda_fast.errors import InputError
from tougda_fast.files import write_atomically
from tougda_fast.preprocessing.pipeline import Pipeline
from tougda_fast.preprocessing.transforms import TRANSFORMS
from tougda_fast.training.method import Method
from tougda_fast.training.network import Network, Shape
from tougda_fast.training.settings import Settings
from tougda_fast.training.user_encoder import EncoderSource, UserEncoder

FORMAT_VERSION = 1
# What reading a damaged file raises, in json, safetensors, torch and our own constructors.
DAMAGE = (
    safetensors.SafetensorError,
    AttributeError,
    FileNotFoundError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def cause(error: Exception) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", 200, placeholder=" ...")


def serialised(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    # safetensors refuses tensors that share memory, as tied weights do.
    copies = {name: value.to("cpu", copy=True).contiguous() for name, value in tensors.items()}
    return safetensors.torch.save(copies, metadata)


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): v for name, v in tensors.items() if name.startswith(prefix)}


def new_network(
    method: Method, shape: Shape, settings: Settings, encoder: EncoderSource | None
) -> Network:
    if encoder is None:
        return method.network(shape, settings)
    if method.own_encoder:
        raise InputError(
            f"The method {method.name} is defined by its own encoder. Leave out `encoder=`, or "
            "choose a method that takes one, such as tougda or dann."
        )
    return Network(UserEncoder(encoder, shape), shape, settings)


@dataclass(frozen=True)
class Model:
    """All that prediction needs."""

    pipeline: Pipeline
    network: Network
    shape: Shape
    settings: Settings
    classes: Array
    arguments: dict[str, Any]  # the estimator's, which made it
    reading: ReadOptions = field(default_factory=ReadOptions)  # how its files were read

    @property
    def coding_notes(self) -> list[str]:
        """What was decided about columns once both domains were seen together."""
        coders = self.pipeline.nodes, self.pipeline.edges
        return [note for coder in coders if coder for note in coder.notes]


def _weights_file(folder: Path, content: bytes) -> Path:
    return folder / f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def save_model(model: Model, folder: Path) -> None:
    """Weights go first, under a new name, so the folder holds a whole model at every moment."""
    index, pipeline = folder / "model.json", model.pipeline
    earlier_weights = _weights_of(index) if index.exists() else None
    tensors = {f"network.{name}": value for name, value in model.network.state_dict().items()}
    transforms = list(dict.fromkeys(transform for step in pipeline.chain for transform in step))
    described = []
    for k, transform in enumerate(transforms):
        arrays = {
            name: value for name, value in vars(transform).items() if isinstance(value, np.ndarray)
        }
        tensors |= {f"transform {k}.{name}": torch.tensor(value) for name, value in arrays.items()}
        numbers = {name: value for name, value in vars(transform).items() if name not in arrays}
        described.append({"kind": type(transform).__name__, "numbers": numbers})
    content = serialised(tensors | {"landmarks": torch.from_numpy(pipeline.landmarks)})
    weights = _weights_file(folder, content)
    description = {
        "format_version": FORMAT_VERSION,
        "library_version": __version__,
        "weights": weights.name,
        "arguments": model.arguments,
        "user_encoder": isinstance(model.network.encoder, UserEncoder),
        "classes": model.classes.tolist(),
        "shape": model.shape._asdict(),
        "settings": asdict(model.settings),
        "reading": asdict(model.reading),
        "node_coding": pipeline.nodes.to_json(),
        "edge_coding": pipeline.edges and pipeline.edges.to_json(),
        "transforms": described,
        "chain": [list(map(transforms.index, step)) for step in pipeline.chain],
    }
    write_atomically(weights, content)
    write_atomically(index, json.dumps(description, indent=1).encode())
    if earlier_weights and earlier_weights != weights:
        earlier_weights.unlink()


def _weights_of(index: Path) -> Path | None:
    """The weights of the model that is about to be replaced, unless someone has changed them."""
    try:
        description = json.loads(index.read_bytes())
        if not description.keys() >= {"format_version", "library_version"}:
            raise ValueError("it has no version")
        weights = index.with_name(description["weights"])
    except DAMAGE:
        raise InputError(f"{index} is not a tougda_fast model. Save to another folder.") from None
    is_intact = weights.is_file() and _weights_file(index.parent, weights.read_bytes()) == weights
    return weights if is_intact else None


def load_model(folder: Path, encoder: EncoderSource | None, methods: Mapping[str, Method]) -> Model:
    index = folder / "model.json"
    if not index.is_file():
        inner = folder / "model"
        hint = f" Did you mean {inner}?" if (inner / "model.json").is_file() else ""
        raise InputError(f"{folder} is not a saved model: it has no model.json.{hint}")
    try:
        description = json.loads(index.read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"it has format version {description['format_version']}, from a newer tougda_fast. "
                "Upgrade to open it."
            )
        if description["user_encoder"] != (encoder is not None):
            raise InputError("pass `encoder=` exactly when the model was fitted with your own.")
        if (name := description["arguments"]["method"]) not in methods:
            raise InputError(f"it was fitted by the method {name!r}. Pass that as `method=`.")
        weights = folder / Path(description["weights"]).name
        content = weights.read_bytes()
        if _weights_file(folder, content) != weights:
            raise ValueError(f"{weights.name} has been changed or cut short")
        with torch.random.fork_rng(devices=[]):  # building a network draws its first weights
            return _rebuild(description, safetensors.torch.load(content), methods[name], encoder)
    except InputError as error:
        raise InputError(f"Cannot open the model in {folder}: {error}") from None
    except DAMAGE as error:
        raise InputError(
            f"The model in {folder} is corrupt ({cause(error)}). Restore it, or fit again."
        ) from None


def _rebuild(
    description: dict[str, Any],
    tensors: dict[str, Tensor],
    method: Method,
    encoder: EncoderSource | None,
) -> Model:
    if unknown := description["settings"].keys() - {declared.name for declared in fields(Settings)}:
        raise InputError(
            f"its setting {min(unknown)} is from a newer tougda_fast "
            f"({description['library_version']}). Upgrade to open it."
        )
    shape, settings = Shape(**description["shape"]), Settings(**description["settings"])
    network = new_network(method, shape, settings, encoder)
    network.load_state_dict(under("network.", tensors))
    transforms = [
        TRANSFORMS[step["kind"]](
            **step["numbers"],
            **{name: v.numpy() for name, v in under(f"transform {k}.", tensors).items()},
        )
        for k, step in enumerate(description["transforms"])
    ]
    edges = description["edge_coding"] and FeatureCoder.from_json(description["edge_coding"])
    nodes = FeatureCoder.from_json(description["node_coding"])
    chain = tuple((transforms[s], transforms[t]) for s, t in description["chain"])
    pipeline = Pipeline(nodes, edges, shape.whole_graphs, chain, tensors["landmarks"].numpy())
    classes = np.array(description["classes"])
    if classes.shape != (shape.classes,):
        raise ValueError("its classes do not match its weights")
    reading: Any = {
        name: tuple(v) if isinstance(v, list) else v for name, v in description["reading"].items()
    }
    arguments = dict(description["arguments"])
    return Model(pipeline, network, shape, settings, classes, arguments, ReadOptions(**reading))
