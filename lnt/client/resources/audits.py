"""The client's methods for audits."""

from collections.abc import Iterable, Mapping
from typing import Any

from lnt.client.resources.base import BaseClient
from lnt.spec.audits import AuditLabels, AuditRecord, AuditSummary
from lnt.spec.records import Page


class Audits(BaseClient):
    def audit(self, id: str, count: int = 40, against: str | None = None, **options: Any) -> AuditRecord:
        """Draw rows whose labels will show whether an experiment beats its baseline, or the experiment `against`.

        The options are `metric`, which defaults to the experiment's, and the `seed` of the draw.
        """
        body = {"count": count, "against": against, **options}
        return AuditRecord.model_validate_json(self._send("POST", "experiments", id, "audits", body=body))

    def audit_record(self, id: str) -> AuditRecord:
        return self._read(AuditRecord, "audits", id)

    def audits(self, experiment: str) -> list[AuditSummary]:
        """Newest first."""
        return self._read(Page[AuditSummary], "experiments", experiment, "audits").items

    def label_audit(self, id: str, labels: Mapping[int, Any] | None = None, skip: Iterable[int] = ()) -> AuditRecord:
        """Set the classes of some rows, where None clears one, and skip those that cannot be labeled."""
        answer = self._send("PUT", "audits", id, "labels", body=AuditLabels.of(labels, skip).model_dump())
        return AuditRecord.model_validate_json(answer)

    def extend_audit(self, id: str, count: int | None = None) -> AuditRecord:
        """Draw more rows, by default as many again."""
        return AuditRecord.model_validate_json(self._send("POST", "audits", id, "extend", body={"count": count}))
