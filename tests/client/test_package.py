import subprocess
import sys

import pytest

import polyrec
from polyrec.client.arguments import BatchRequest, EventFields
from polyrec.core.schema.batch import BatchEntry
from polyrec.core.schema.writes import NewEvent


def modules_after(statement):
    code = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_importing_the_package_leaves_the_client_unloaded():
    assert not {"httpx", "pydantic"} & modules_after("import polyrec")


def test_the_client_loads_only_httpx_and_pydantic():
    theirs = modules_after("import httpx, pydantic; pydantic.create_model('M', x=(int, 0)); httpx.Client()")
    ours = modules_after("from polyrec import Client; Client()")
    packages = {name.partition(".")[0] for name in ours} - {name.partition(".")[0] for name in theirs}
    assert packages - sys.stdlib_module_names == {"polyrec"}


def test_other_names_are_missing():
    with pytest.raises(AttributeError, match="Klient"):
        _ = polyrec.Klient


def test_typed_arguments_follow_the_schema():
    assert BatchRequest.__annotations__.keys() == BatchEntry.model_fields.keys()
    assert EventFields.__annotations__.keys() == NewEvent.model_fields.keys()
