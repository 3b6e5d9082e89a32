"""The exceptions. Their messages are the command's, with keywords in place of its flags."""

import sys
import warnings
from collections.abc import Sequence


class PointsieveError(Exception):
    """Any failure of pointsieve."""

    #: The cause, such as ``"unknown_column"``.
    kind: str = "other"
    #: The keywords that the remedy names, such as ``"header=False"``.
    settings: Sequence[str] = ()


class UsageError(PointsieveError, ValueError):
    """The options contradict each other or make no sense."""

    kind = "invalid_options"


class InputError(PointsieveError, ValueError):
    """A file or table cannot be read as asked."""


class StoreError(PointsieveError):
    """A store is missing, damaged, too new, or in the way."""


class StorageError(PointsieveError, OSError):
    """The disk or the object store refused."""


class PointsieveWarning(UserWarning):
    """The work went on, but its answer may not be the one that is wanted."""


def warn(message: str) -> None:
    """Points at the caller's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PointsieveWarning, stacklevel=level)
