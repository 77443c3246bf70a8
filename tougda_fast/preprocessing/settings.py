"""The settings of preprocessing."""

from dataclasses import dataclass
from typing import Literal

from tougda_fast.settings import SettingsGroup, setting


@dataclass(frozen=True)
class FeatureSettings(SettingsGroup):
    """Features."""

    features: Literal["given", "standardised", "scaled", "adapted"] = setting(
        "scaled",
        "How node features are prepared: as given; with measurements standardised; also with "
        "TF-IDF for a bag of words; or as the auto recipe chooses.",
    )
    edge_features: bool = setting(
        False, "Use edge attributes, which reach the gates, and the columns of whole graphs."
    )
