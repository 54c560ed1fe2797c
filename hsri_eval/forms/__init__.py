"""The pages on which people answer a benchmark's items."""

ITEMS_PER_PERSON = 30
