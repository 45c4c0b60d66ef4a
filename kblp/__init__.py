"""kblp."""

from kblp._errors import AccuracyWarning

__all__ = ["AccuracyWarning"]
