"""The route that says whether the service works."""

from fastapi import APIRouter

from lnt.spec.records import Health
from lnt.store import workers
from lnt_service.api.dependencies import ServicesDep

router = APIRouter(tags=["health"])


@router.get("/health")
def read_health(services: ServicesDep) -> Health:
    """Answers 200 when the database does."""
    return Health(workers=workers.count_alive(services.store.database))
