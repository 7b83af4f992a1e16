"""Objects in S3 and in stores that speak its protocol."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyarrow import fs

from polyrec.core.errors import PolyrecError
from polyrec.core.progress import report_progress, stage
from polyrec.ingest.formats.source import File
from polyrec.ingest.sources.files import tables_among

SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
PIECE_BYTES = 16_000_000
TIMEOUT_SECONDS = 30


def bucket_files(url: str) -> Iterator[File]:
    """The object that the URL names, else all under it. Each is a temporary file until the next is asked for."""
    path = url.partition("://")[2]
    if not re.fullmatch(r"[\w.-]+(/[^?]*)?", path):
        raise PolyrecError(
            "Write an S3 location as s3://bucket/prefix. Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "and another provider's address in AWS_ENDPOINT_URL."
        )
    with _explaining_failures(url), stage(f"Listing {url}"):
        store = _connect(path.partition("/")[0])
        objects = _objects(store, path, url)
    for name in objects:
        with tempfile.TemporaryDirectory(prefix="polyrec-") as folder:
            # Only folders such as `type=view` mean anything, and no other part of a key may steer the copy.
            *folders, last = name.split("/")
            copy = Path(folder, *(part for part in folders if "=" in part), f"object-{last[-200:]}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            with _explaining_failures(f"s3://{name}"), stage(f"Fetching s3://{name}"):
                _fetch(store, name, copy)
            yield File(copy, f"s3://{name}")


def _connect(bucket: str) -> fs.S3FileSystem:
    # Otherwise the SDK asks a cloud's metadata address, which the user did not name, on any machine.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        endpoint_override=endpoint and endpoint.rstrip("/"),
        region=region or (None if endpoint else fs.resolve_s3_region(bucket)),
        connect_timeout=TIMEOUT_SECONDS,
        request_timeout=TIMEOUT_SECONDS,
    )


def _objects(store: fs.S3FileSystem, path: str, url: str) -> list[str]:
    """A prefix may end in the middle of a name, as `exports/orders-2024` does."""
    folder = path.rstrip("/")
    kind = store.get_file_info(folder).type
    if kind == fs.FileType.File:
        return [folder]
    is_folder = kind == fs.FileType.Directory or path.endswith("/") or "/" not in folder
    folder = folder if is_folder else folder.rpartition("/")[0]
    listed = store.get_file_info(fs.FileSelector(folder, recursive=True, allow_not_found=True))
    names = [info.path[len(folder) + 1 :] for info in listed if info.is_file and info.path.startswith(path)]
    if not names:
        raise PolyrecError(f"{url} does not exist. Check the bucket's name and the prefix.")
    return [f"{folder}/{name}" for name in tables_among(names, url)]


def _fetch(store: fs.S3FileSystem, name: str, copy: Path) -> None:
    with store.open_input_file(name) as remote, copy.open("wb") as local:
        size = remote.size()
        while piece := remote.read(PIECE_BYTES):
            local.write(piece)
            report_progress(local.tell(), size)
        if local.tell() != size:
            raise OSError("it ended early")


@contextmanager
def _explaining_failures(url: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        for secret in filter(None, map(os.environ.get, SECRET_VARIABLES)):
            cause = cause.replace(secret, "***")
        remedy = (
            "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION. For an EC2 instance's role, set "
            "AWS_EC2_METADATA_DISABLED=false."
            if "NETWORK_CONNECTION" not in cause
            else "Check the connection and AWS_ENDPOINT_URL, and try again."
        )
        raise PolyrecError(f"{url} could not be read, so nothing was imported: {cause}. {remedy}") from None
