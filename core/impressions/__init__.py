"""The lists that were served, and the totals made from them."""
