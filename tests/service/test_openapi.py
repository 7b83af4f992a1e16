import subprocess
import sys

from polyrec.service.http.access import ROLES
from tests.service.calls import ok
from tests.support.server import serving

PAGES = {"/", "/docs", "/openapi.json", "/static", "/polyrec.js", "/shop"}


def test_the_schema_and_the_table_of_keys_list_the_same_routes(api):
    paths = ok(api.get("/openapi.json"))["paths"]
    described = {(method.upper(), path) for path in paths for method in paths[path]}
    assert described == {(method, path) for path in ROLES.keys() - PAGES for method in ROLES[path]}


def test_the_list_routes_are_described_in_full(api):
    operation = ok(api.get("/openapi.json"))["paths"]["/recommend"]["post"]
    assert {parameter["name"] for parameter in operation["parameters"]} == {"user_id", "lambda", "n"}
    assert not operation["requestBody"].get("required")
    assert "ListBody" in str(operation["requestBody"])
    assert "ListReply" in str(operation["responses"]["200"])
    assert "ErrorReply" in str(operation["responses"]["4XX"])


def test_every_prefilled_body_is_accepted(api):
    schema, statuses = ok(api.get("/openapi.json")), {}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            if media := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                model = schema["components"]["schemas"].get(media["schema"].get("$ref", "").rpartition("/")[2])
                body = media.get("example") or model["examples"][0]
                query = {one["name"]: "p0001" for one in operation.get("parameters", []) if one["required"]}
                statuses[path] = api.request(method, path, params=query, json=body).status_code
                if path == "/experiments":
                    api.delete(path, params={"name": body["name"]})
    assert {"/rank", "/recommend/batch", "/experiments"} <= statuses.keys()
    assert {path: status for path, status in statuses.items() if status >= 300} == {}


def test_errors_are_json_on_routes_that_give_other_types(api):
    responses = ok(api.get("/openapi.json"))["paths"]["/models/report"]["get"]["responses"]
    assert (list(responses["200"]["content"]), list(responses["4XX"]["content"])) == (
        ["text/html"],
        ["application/json"],
    )


def test_generated_requests_give_no_500_and_replies_fit_the_schema(home_copy, tmp_path):
    with serving(home_copy) as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--seed", "1"]
        command += ["--phases", "fuzzing", "--max-examples", "5", "--suppress-health-check", "all"]
        command += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
