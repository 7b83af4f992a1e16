"""Lets a route be written once, and be a plain method of Client and a coroutine of AsyncClient, with exact types."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, overload

from polyrec.client.operations import Operation, Reply

Arguments = ParamSpec("Arguments")


class Blocking(Protocol):
    def _send(self, operation: Operation[Reply]) -> Reply: ...


class Awaiting(Protocol):
    async def _send(self, operation: Operation[Reply]) -> Reply: ...


class route(Generic[Arguments, Reply]):
    """Decorates a method that describes a call, so that calling the method sends it."""

    def __init__(self, describe: Callable[Concatenate[Any, Arguments], Operation[Reply]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[Arguments, Coroutine[Any, Any, Reply]]: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[Arguments, Reply]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...

    def __get__(self, client: Any, owner: type) -> Callable[..., Any]:
        @wraps(self._describe)
        def method(client: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
            return client._send(self._describe(client, *args, **kwargs))

        return method.__get__(client, owner)
