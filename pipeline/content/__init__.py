"""What the catalogue says of each product, for lists that need no events."""
