"""Where data comes from: local files, S3 buckets and PostgreSQL. `locations.open_sources` is the way in."""
