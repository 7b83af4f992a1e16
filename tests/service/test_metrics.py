from prometheus_client.parser import text_string_to_metric_families

from polyrec.service.runtime.metrics import Metrics


def test_any_worker_gives_the_sum_of_all(tmp_path):
    first, second = Metrics(tmp_path), Metrics(tmp_path)
    first.count_request("/recommend", 200, 0.001)
    first.count_list("history", degraded=True)
    second.count_request("/events", 503, 0.5)
    second.count_request("/recommend", 200, 60)
    second.time_stages({"rank": 0.002})
    del first

    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(second.render(model_age=7, archive_lag=0).decode())
        for sample in family.samples
    }
    assert samples["polyrec_requests_total", "/recommend", "200"] == 2
    assert samples["polyrec_requests_total", "/events", "503"] == 1
    buckets = [
        samples["polyrec_request_seconds_bucket", le, "/recommend"] for le in ("0.0005", "0.001", "10.0", "+Inf")
    ]
    assert buckets == [0, 1, 1, 2]
    assert samples["polyrec_request_seconds_sum", "/recommend"] == 60.001
    assert samples["polyrec_stage_seconds_count", "rank"] == 1
    assert samples["polyrec_lists_total", "history"] == samples["polyrec_degraded_total",] == 1
    assert samples["polyrec_events_total",] == 0
    assert samples["polyrec_model_age_seconds",] == 7
