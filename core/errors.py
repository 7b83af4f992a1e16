"""Failures that a user can remedy. Their messages are shown as they are, without a traceback."""


class PolyrecError(Exception):
    """The message names the cause and the remedy."""


class StoreUnavailableError(PolyrecError):
    """The store is down, slow or out of disk. A write that raised this may be retried."""


class BundleError(PolyrecError):
    """A model is missing, damaged or of a newer format."""


class StoreFullError(StoreUnavailableError):
    """Redis has no memory left for a write that needs more. It still reads and deletes."""


class UnsafeStoreError(StoreUnavailableError):
    """Redis is set up so that polyrec cannot use it, or would lose data in it."""
