"""A saved model: a folder with `model.json` and the weights file that it names."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from tougda_fast import __version__
from tougda_fast.data import FeatureCoder, ReadOptions
from tougda_fast.errors import InputError
from tougda_fast.files import write_atomically
from tougda_fast.loaders.levels import LEVELS
from tougda_fast.persistence.migrations import FORMAT_VERSION, Description, migrated
from tougda_fast.preprocessing.preprocessor import Preprocessor
from tougda_fast.preprocessing.transforms import TRANSFORMS
from tougda_fast.targets import TARGET_TYPES
from tougda_fast.tensor_files import DAMAGE, cause, serialised, under
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.method import Method
from tougda_fast.training.model import Model
from tougda_fast.training.network import Shape
from tougda_fast.training.user_encoder import EncoderSource


def save_model(model: Model, folder: Path) -> None:
    """Weights go first, under a new name, so the folder holds a whole model at every moment."""
    index = folder / "model.json"
    earlier_weights = _weights_of(index) if index.exists() else None
    preprocessing, tensors = _describe_preprocessor(model.preprocessor)
    tensors |= {f"network.{name}": value for name, value in model.network.state_dict().items()}
    content = serialised(tensors)
    weights = _weights_file(folder, content)
    description = {
        "format_version": FORMAT_VERSION,
        "library_version": __version__,
        "weights": weights.name,
        "arguments": model.arguments,
        "user_encoder": model.has_user_encoder,
        "target_type": {"name": model.target_type.name, **model.target_type.to_json()},
        "shape": {"features": model.shape.features, "edge_features": model.shape.edge_features},
        "settings": asdict(model.settings),
        "reading": {domain: asdict(options) for domain, options in model.reading.items()},
        **preprocessing,
    }
    description["checksum"] = checksum(description)
    write_atomically(weights, content)
    write_atomically(index, json.dumps(description, indent=1).encode())
    if earlier_weights and earlier_weights != weights:
        earlier_weights.unlink()


def load_model(
    folder: Path,
    methods: Mapping[str, Method],
    encoder: EncoderSource | None,
    device: torch.device,
    backend: str,
) -> Model:
    """Open a model of this format or an earlier one.

    Args:
        folder: where it was saved.
        methods: those that may have fitted it, by name.
        encoder: the user's own, if it was fitted with one.
        device: where to put it.
        backend: the kernels to run it on.

    Raises:
        InputError: it is not a model, is damaged, or needs something that was not given.
    """
    if not (folder / "model.json").is_file():
        inner = folder / "model"
        hint = f" Did you mean {inner}?" if (inner / "model.json").is_file() else ""
        raise InputError(f"{folder} is not a saved model: it has no model.json.{hint}")
    try:
        saved, tensors = _read(folder)
        if saved["user_encoder"] != (encoder is not None):
            raise InputError("pass `encoder=` exactly when the model was fitted with your own.")
        if (name := saved["arguments"]["method"]) not in methods:
            raise InputError(
                f"it was fitted by the method {name!r}. Pass that to TOUGDA.load as its `method`."
            )
        preprocessor, settings = _rebuild_preprocessor(saved, tensors), _settings(saved)
        target_type = TARGET_TYPES[saved["target_type"]["name"]].from_json(saved["target_type"])
        shape = Shape(**saved["shape"], classes=target_type.outputs, level=preprocessor.level)
        with torch.random.fork_rng(devices=[]):  # building a network draws its first weights
            network = methods[name].new_network(shape, settings, encoder)
        network.load_state_dict(under("network.", tensors))
        reading = {domain: _read_options(options) for domain, options in saved["reading"].items()}
    except InputError as error:
        raise InputError(f"Cannot open the model in {folder}: {error}") from None
    except DAMAGE as error:
        raise InputError(
            f"The model in {folder} is corrupt ({cause(error)}). Restore it, or fit again."
        ) from None
    network, arguments = network.to(device), saved["arguments"]
    return Model(
        preprocessor, network, target_type, shape, settings, arguments, reading, device, backend
    )


def checksum(description: Description) -> str:
    """A digest of all else in `model.json`. Spacing and the order of keys do not count."""
    rest = json.loads(json.dumps({k: v for k, v in description.items() if k != "checksum"}))
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def _was_edited(description: Description) -> bool:
    """Format 1 has no checksum to tell by."""
    if description["format_version"] == 1 and "checksum" not in description:
        return False
    return description.get("checksum") != checksum(description)


def _read(folder: Path) -> tuple[Description, dict[str, Tensor]]:
    """The description in today's format, and the tensors, once both are known to be intact."""
    saved = json.loads((folder / "model.json").read_bytes())
    if saved["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"it has format version {saved['format_version']}, from a newer tougda_fast. "
            "Upgrade to open it."
        )
    if _was_edited(saved):
        raise ValueError("model.json has been changed since it was saved")
    weights = folder / Path(saved["weights"]).name
    content = weights.read_bytes()
    if _weights_file(folder, content) != weights:
        raise ValueError(f"{weights.name} has been changed or cut short")
    tensors = safetensors.torch.load(content)
    return migrated(saved, tensors), tensors


def _weights_file(folder: Path, content: bytes) -> Path:
    return folder / f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def _weights_of(index: Path) -> Path | None:
    """The weights of the model that is about to be replaced, unless someone has changed them."""
    try:
        description = json.loads(index.read_bytes())
        if not description.keys() >= {"format_version", "library_version"}:
            raise ValueError("it has no version")
        weights = index.with_name(description["weights"])
    except DAMAGE:
        raise InputError(f"{index} is not a tougda_fast model. Save to another folder.") from None
    if _was_edited(description):
        raise InputError(
            f"{index} has been changed since it was saved, so it is left as it is. Delete it, or "
            "save to another folder."
        )
    is_intact = weights.is_file() and _weights_file(index.parent, weights.read_bytes()) == weights
    return weights if is_intact else None


def _describe_preprocessor(preprocessor: Preprocessor) -> tuple[Description, dict[str, Tensor]]:
    """Each transform is saved once, however many domains share it: its arrays as tensors."""
    chains = preprocessor.transforms
    transforms = list(dict.fromkeys(step for chain in chains.values() for step in chain))
    described, tensors = [], dict[str, Tensor]()
    for k, transform in enumerate(transforms):
        arrays = {name: v for name, v in vars(transform).items() if isinstance(v, np.ndarray)}
        tensors |= {f"transform {k}.{name}": torch.tensor(v) for name, v in arrays.items()}
        numbers = {name: v for name, v in vars(transform).items() if name not in arrays}
        described.append({"name": transform.saved_name, "numbers": numbers})
    description = {
        "level": preprocessor.level.name,
        "node_coding": preprocessor.nodes.to_json(),
        "edge_coding": preprocessor.edges and preprocessor.edges.to_json(),
        "graph_coding": preprocessor.graphs and preprocessor.graphs.to_json(),
        "transforms": described,
        "chains": {domain: list(map(transforms.index, chain)) for domain, chain in chains.items()},
    }
    return description, tensors


def _rebuild_preprocessor(saved: Description, tensors: dict[str, Tensor]) -> Preprocessor:
    transforms = [
        TRANSFORMS[step["name"]](
            **step["numbers"],
            **{name: v.numpy() for name, v in under(f"transform {k}.", tensors).items()},
        )
        for k, step in enumerate(saved["transforms"])
    ]
    return Preprocessor(
        FeatureCoder.from_json(saved["node_coding"]),
        saved["edge_coding"] and FeatureCoder.from_json(saved["edge_coding"]),
        LEVELS[saved["level"]],
        {domain: tuple(transforms[k] for k in chain) for domain, chain in saved["chains"].items()},
        FeatureCoder.from_json(graphs) if (graphs := saved.get("graph_coding")) else None,
    )


def _settings(saved: Description) -> TougdaSettings:
    """A setting that was added after the model was saved takes its default."""
    if unknown := saved["settings"].keys() - {declared.name for declared in fields(TougdaSettings)}:
        raise InputError(
            f"its setting {min(unknown)} is from a newer tougda_fast "
            f"({saved['library_version']}). Upgrade to open it."
        )
    return TougdaSettings(**saved["settings"])


def _read_options(saved: Description) -> ReadOptions:
    values: Description = {k: tuple(v) if isinstance(v, list) else v for k, v in saved.items()}
    return ReadOptions(**values)
