"""`lnt.Client`, which has a typed method for each route of the service."""

from lnt.client.resources.audits import Audits
from lnt.client.resources.base import UnsuccessfulError
from lnt.client.resources.batches import Batches
from lnt.client.resources.experiments import Experiments
from lnt.client.resources.models import Models
from lnt.client.resources.projects import Projects
from lnt.client.resources.rule_sets import RuleSets
from lnt.client.resources.sweeps import Sweeps

__all__ = ["Client", "UnsuccessfulError"]


class Client(Experiments, Audits, Models, Batches, Sweeps, RuleSets, Projects):
    """`url` and `token` default to LNT_URL and LNT_TOKEN. `timeout` is for each request, in seconds."""
