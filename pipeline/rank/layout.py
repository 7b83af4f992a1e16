"""The columns of the ranker's inputs, which the pipeline fills and the network reads."""

FACTORS = 8  # NDMF's latent factors: a vector's leading principal components

# What is known of a product whoever asks: a row of `stats`.
PRODUCT_FEATURES = (
    "popularity",
    "popularity_1",  # with a half-life of 1/7 of the model's horizon, and so on
    "popularity_3",
    "popularity_10",
    "popularity_40",
    "newcomer_popularity",
    "recent_newcomer_popularity",
    "steady_popularity",  # the median over recent days, which a promotion does not move
    "repeat_rate",
    "age",
    "audience_activity",
    "place_in_histories",
)
STAT_NEWCOMERS = PRODUCT_FEATURES.index("newcomer_popularity")
STAT_FACTORS = len(PRODUCT_FEATURES)
STAT_RARITY = STAT_FACTORS + FACTORS  # NDMF's k(i)
STAT_CLUSTER = STAT_RARITY + 1  # the k-means cluster of its categories, or -1; no input of the ranker
STAT_FAVOURITE = STAT_CLUSTER + 1  # its column of `segment_lifts`, or -1; no input either
STAT_COLUMNS = STAT_FAVOURITE + 1
MAX_CLUSTERS = 32

# How much less each step back in a history counts.
DECAYS = (0.5, 0.85, 0.98)
# A link to a neighbour has a weight for each: it comes soon after, shortly before, or in the same stretch of history.
LINKS = ("after", "before", "around")

# A candidate's row is these, then its product's stats up to the rarity.
PAIR_FEATURES = (
    "retrieval",
    "nearest_interest",
    "like_last",
    *(f"like_history_{decay}" for decay in DECAYS),
    *(f"{link}_{decay}" for link in LINKS for decay in DECAYS),
    *(f"category_{decay}" for decay in DECAYS),
    "segment_lift",
    "newcomer_choice",  # for a user without history: how often newcomers like them choose it
    "own_count",
    "own_recent",
    "own_older",
    "own_latest",
    "own_weight",
)
RETRIEVAL = PAIR_FEATURES.index("retrieval")
NEAREST_INTEREST = PAIR_FEATURES.index("nearest_interest")
LIKE_LAST = PAIR_FEATURES.index("like_last")
LINKED = PAIR_FEATURES.index(f"after_{DECAYS[0]}")
CATEGORY = PAIR_FEATURES.index(f"category_{DECAYS[0]}")
SEGMENT_LIFT = PAIR_FEATURES.index("segment_lift")
NEWCOMER_CHOICE = PAIR_FEATURES.index("newcomer_choice")
OWN = PAIR_FEATURES.index("own_count")
PRODUCT = len(PAIR_FEATURES)
CANDIDATE_COLUMNS = PRODUCT + STAT_RARITY + 1

# A user's row is these, then the factors of their real or virtual behaviour, then NDMF's k(u).
USER_FEATURES = ("cold", "length", "idle", "last_gap", "span", "mainstream", "focus", "last_weight")
USER_FACTORS = len(USER_FEATURES)
USER_BREADTH = USER_FACTORS + FACTORS
USER_COLUMNS = USER_BREADTH + 1
