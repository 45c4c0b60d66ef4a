"""What every export tells its reader."""

from kblp._data.features import Feature


def input_kind(feature: Feature) -> str:
    """Say what to pass for a feature."""
    if feature.levels is not None:
        return "the position of a level"
    if feature.duration:
        return "a duration in days"
    return "days since 1970-01-01 UTC" if feature.date else "a number"
