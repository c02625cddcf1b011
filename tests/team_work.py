"""What a team does beside training, with a record of all that the service acknowledged."""

import io
import zipfile
from collections.abc import Callable

import httpx

from tests.support import LOAN_RULES, QUICK, loans

_ROWS = 1_000
_LABELS_A_ROUND = 10


class TeamWork:
    """`request` must repeat a request until it has succeeded."""

    def __init__(self, request: Callable[..., httpx.Response]) -> None:
        self._request = request
        self._table = loans(_ROWS)
        self._datasets: list[str] = []
        self._labels: dict[int, str] = {}
        self._versions: dict[int, str] = {}
        self._batches: dict[str, int] = {}
        self._audits: list[str] = []
        data = {"dataset": self._upload(loans(_ROWS, labeled=0)), "classes": ["default", "repaid"]}
        self._project = request("POST", "/projects", json={"data": data, "rules": LOAN_RULES}).headers["Location"]
        self.experiments: list[str] = []

    def _upload(self, table) -> str:
        keyed, file = {"Idempotency-Key": str(len(self._datasets))}, ("loans.csv", table.write_csv().encode())
        self._datasets.append(self._request("POST", "/datasets", files={"file": file}, headers=keyed).json()["id"])
        return self._datasets[-1]

    def one_round(self) -> None:
        """Label some rows, train on the labels, publish and audit the model, and have it predict for a new upload."""
        request, number = self._request, len(self.experiments)
        keyed = {"Idempotency-Key": f"round {number}"}
        for row in range(number * _LABELS_A_ROUND, (number + 1) * _LABELS_A_ROUND):
            row, label = row % _ROWS, self._table["label"][row % _ROWS]
            request("PUT", f"{self._project}/labels", json={"labels": [{"row": row, "label": label}]})
            self._labels[row] = label
        settings = {"seeds": [0], "hyperparameters": QUICK["hyperparameters"]}
        id = request("POST", f"{self._project}/experiments", json=settings, headers=keyed).json()["id"]
        self.experiments.append(id)
        dataset = self._upload(loans(20 + number).drop("label"))
        request("GET", f"/experiments/{id}/metrics", params={"wait": 100})
        self._versions[request("PUT", "/models/loans", json={"experiment": id}).json()["version"]] = id
        # An audit is refused if the two models agree on every row.
        audit = request("POST", f"/experiments/{id}/audits", json={"count": 5}, also=409)
        if audit.is_success:
            labels = [{"row": row["row"], "label": self._table["label"][row["row"]]} for row in audit.json()["rows"]]
            request("PUT", f"/audits/{audit.json()['id']}/labels", json={"labels": labels})
            self._audits.append(audit.json()["id"])
        order = {"model": (None, "loans"), "dataset": (None, dataset)}
        batch = request("POST", "/batches", files=order).json()["id"]
        self._batches[batch] = 20 + number

    def losses(self) -> list[str]:
        """Whatever was acknowledged and is no longer there. A missing dataset or file raises an error instead."""
        request, lost = self._request, []
        for dataset in self._datasets:
            request("GET", f"/ui/tables/{dataset}")
        stored = {one["row"]: one["label"] for one in request("GET", f"{self._project}/labels").json()["labels"]}
        lost += [f"the label of row {row} is lost" for row, label in self._labels.items() if stored.get(row) != label]
        lost += [
            f"audit {id} lacks labels" for id in self._audits if request("GET", f"/audits/{id}").json()["remaining"]
        ]
        for version, experiment in self._versions.items():
            model = request("GET", f"/models/loans@{version}/model").content
            source = request("GET", f"/models/loans@{version}").json()["experiment"]
            if source != experiment or zipfile.ZipFile(io.BytesIO(model)).testzip():
                lost.append(f"version {version} is not the model that was published")
        for batch, rows in self._batches.items():
            request("GET", f"/batches/{batch}", params={"wait": 100})
            if len(request("GET", f"/batches/{batch}/predictions.csv").text.splitlines()) != 1 + rows:
                lost.append(f"batch {batch} lacks rows")
        return lost
