"""Where pipelines pickled by version 0.1.0 look for this class."""

from hingeline.features import TableFeatures

__all__ = ["TableFeatures"]
