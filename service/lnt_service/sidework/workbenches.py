"""Applying rules to stored tables, which stay in memory while someone edits rules for them."""

from cachetools import LRUCache, cached

from lnt.evaluation.feedback import feedback
from lnt.evaluation.rule_check import Workbench
from lnt.spec.data import Data
from lnt.spec.feedback import Feedback, FeedbackRequest
from lnt.spec.rule_sets import RuleCheck, RuleReport
from lnt.store.contents import read_tables
from lnt.store.files import Files

_KEPT_BYTES = 512 << 20
"""For the workbenches of one sidecar process. One that is larger than this is made afresh each time."""


def report(request: RuleCheck, storage_url: str) -> RuleReport:
    return _workbench(request.data, storage_url).report(request.rules)


def give_feedback(request: FeedbackRequest, storage_url: str) -> Feedback:
    return feedback(_workbench(request.data, storage_url), request.rules, request.focus)


@cached(LRUCache(_KEPT_BYTES, lambda bench: bench.most_bytes), key=lambda data, url: (data.model_dump_json(), url))
def _workbench(data: Data, storage_url: str) -> Workbench:
    """Datasets never change, and the API has just seen that these still exist."""
    return Workbench(data, read_tables(Files(storage_url), data.references.values()))
