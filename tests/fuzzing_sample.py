"""A hook that Schemathesis loads, so that it sends a sample of the many thousands of requests that it generates."""

import gc
import random
from collections import Counter

import schemathesis

# These refuse most of what the schema allows, so they need more valid cases for one to succeed.
HARD_TO_SATISFY = {
    "POST /rules/check",
    "POST /projects/{id}/experiments",
    "GET /projects/{id}/rows",
    "POST /experiments/{id}/predict",
    "POST /models/{name}/predict",
    "GET /models/{name}/preview",
}

gc.set_threshold(50_000)
_seen = Counter()


@schemathesis.hook
def filter_case(context, case):
    """Keep each operation's first case of each kind, such as a wrong type in the body, and ever fewer after it."""
    operation, about = case.operation.label, case.meta.phase.data
    kind = f"{operation} {about.scenario} {about.parameter_location}"
    _seen[kind] += 1
    always_kept = 20 if operation in HARD_TO_SATISFY and case.meta.generation.mode.is_positive else 1
    # Each case has a seed of its own, so a change to one operation leaves the others' samples as they are.
    return random.Random(f"{kind} {_seen[kind]}").random() < always_kept / _seen[kind]
