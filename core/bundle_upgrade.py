"""Reads the manifests of earlier bundle formats."""

from typing import Any

from polyrec.core.event_names import EVENT_WEIGHTS, canonical_type

_FACTORS = [f"factor_{number}" for number in range(8)]
_DECAYS = (0.5, 0.85, 0.98)
_STATISTICS = [
    *("popularity", "popularity_1", "popularity_3", "popularity_10", "popularity_40", "newcomer_popularity"),
    *("recent_newcomer_popularity", "steady_popularity", "repeat_rate", "age", "audience_activity"),
    *("place_in_histories", *_FACTORS, "rarity"),
]
_PAIR_FEATURES = [
    *("retrieval", "nearest_interest", "like_last"),
    *(f"{name}_{decay}" for name in ("like_history", "after", "before", "around", "category") for decay in _DECAYS),
    *("segment_lift", "newcomer_choice", "own_count", "own_recent", "own_older", "own_latest", "own_weight"),
]
_USER_FEATURES = [
    "cold",
    "length",
    "idle",
    "last_gap",
    "span",
    "mainstream",
    "focus",
    "last_weight",
    *_FACTORS,
    "breadth",
]
_HALF_LIFE, _HALF_LIVES_IN_A_HORIZON = 4096, 4


def from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named no inputs, had one number for all the sources' quotas, and had no live state."""
    # It kept platforms' names, which it weighed as unknown ones. What training saw of them holds for our types.
    types = dict(fields["event_types"])
    for name in [name for name in types if canonical_type(name) not in (name, None)]:
        repeats, ours = types.pop(name)["repeats"], canonical_type(name) or ""
        types[ours] = {"weight": types.get(ours, {}).get("weight", EVENT_WEIGHTS.get(ours, 0)), "repeats": repeats}
    spare = int(130 * fields.get("effort", 1))
    popular = spare if fields["follows_time"] else 1 + spare // 6
    return fields | {
        "format": 2,
        "event_types": types,
        "half_life": _HALF_LIFE,
        "seconds_per_event": fields["horizon"] / _HALF_LIVES_IN_A_HORIZON / _HALF_LIFE,
        "statistics": [*_STATISTICS, "cluster", "favourite"],
        "ranker": {"candidates": _PAIR_FEATURES + _STATISTICS, "users": _USER_FEATURES, "anonymous": False},
        "quotas": {"search": spare, "neighbours": spare // 2, "popular": popular, "followers": 12},
        "suggested_lambda_at_50": fields.get("suggested_lambda", 0),
    }
