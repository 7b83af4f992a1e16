"""Who is asking: their history and their interests."""
