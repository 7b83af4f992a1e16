"""The home's Parquet log, from which the store can be rebuilt and on which models train."""
