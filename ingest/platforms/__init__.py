"""What is known of shop platforms and analytics tools. A new one is an entry in `events` or `products`."""
