"""What the client raises."""

from polyrec.core.errors import PolyrecError


class ApiError(PolyrecError):
    """The server refused the request. `str(error)` is its message, and `field` the field at fault, if one is."""

    def __init__(self, message: str, status: int = 0, field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.field = field


class NoReplyError(PolyrecError):
    """The server could not be reached, or did not answer in time. A write may or may not have been applied."""
