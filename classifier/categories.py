"""The kinds of abuse that a model may score beside its labels. docs/categories.md defines them."""

CATEGORIES = ("profanity", "insult", "hate", "sexual", "threat")
TARGETS = ("gender", "sexuality", "origin", "region", "religion", "age", "disability", "looks", "politics")
# A model scores them if its manifest's `side_outputs` are exactly these. Each is a logit of its own.
CATEGORY_OUTPUTS = CATEGORIES + TARGETS
