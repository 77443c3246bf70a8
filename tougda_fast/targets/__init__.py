"""What is predicted. A new kind of label is one file here, and one entry in `TARGET_TYPES`."""

from tougda_fast.targets.base import TargetType
from tougda_fast.targets.classification import Classification

TARGET_TYPES: dict[str, type[TargetType]] = {kind.name: kind for kind in (Classification,)}

__all__ = ["TARGET_TYPES", "Classification", "TargetType"]
