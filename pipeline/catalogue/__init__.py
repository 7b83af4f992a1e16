"""The items that a worker can list: a bundle's snapshot plus live changes."""
