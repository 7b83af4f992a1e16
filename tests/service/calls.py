"""What the service's tests ask of a server again and again."""

from prometheus_client.parser import text_string_to_metric_families

DASHBOARD = "https://board.example"
ROLES = ("public", "monitor", "read", "write", "admin")
TOKEN_SECRET = "token-secret"
EVENTS_PER_MINUTE = 20


def key(role):
    return {"authorization": f"Bearer {role}-secret"}


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def item_ids(response):
    return [item["item_id"] for item in ok(response)["items"]]


def refusal(response):
    return response.status_code, response.json()["error"]["field"]


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())
