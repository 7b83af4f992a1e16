"""Failures that a user can remedy. Their messages are shown as they are, without a traceback."""


class PolyrecError(Exception):
    """The message names the cause and the remedy."""


class StoreUnavailableError(PolyrecError):
    """The store is down, slow or out of disk. A write that raised this may be retried."""


class BundleError(PolyrecError):
    """A model is missing, damaged or of a newer format."""
