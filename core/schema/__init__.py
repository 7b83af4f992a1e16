"""The bodies of requests and replies. The client shares them, so they import only pydantic."""
