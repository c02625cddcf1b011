import re

import pytest

from tests.fuzzing import fuzz


def test_boundary_and_invalid_values_on_every_route_get_no_500_and_no_response_outside_the_schema(postgres_url):
    findings = fuzz(postgres_url, "--seed=0", "--phases=coverage", sample=True)
    assert findings.passed
    assert sum(statuses.total() for statuses in findings.statuses.values()) > 1_000
    # A route that refused every request has hardly been tested. Schemathesis cannot make up a file that is a table.
    never_succeeded = {name for name, statuses in findings.statuses.items() if min(statuses, default=400) >= 400}
    needs_a_dataset = {"POST /projects", "POST /projects/{id}/rows", "POST /projects/{id}/labels/import"}
    assert never_succeeded <= {"POST /datasets", "POST /batches", *needs_a_dataset}


@pytest.mark.parametrize("id", ["absent", "%00", "%FF", "é" * 1_000, "a@" + "9" * 30], ids=lambda id: id[:6])
def test_every_route_refuses_an_unknown_or_malformed_id(service, id):
    for path, methods in service.get("/openapi.json").json()["paths"].items():
        for method in methods if "{" in path else ():
            response = service.request(method, re.sub(r"{.*?}", id, path.replace("{format}", "svg")), json={})
            assert response.status_code in (404, 422), (method, path)
