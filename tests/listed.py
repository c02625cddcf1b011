"""A long list of ended experiments, for tests and benchmarks that only read it."""

import random

from sqlalchemy import insert

from lnt.store import jobs
from lnt.store.tables import experiments


def fill(store, count):
    """A tenth have failed, and a few are of a rare kind or have a rare verdict. None has documents."""
    chance = random.Random(0)
    scores = ("model_score", "baseline_score", "model_accuracy", "baseline_accuracy", "gain")

    def row(number):
        failed = number % 10 == 9
        figures = {name: chance.random() for name in scores}
        figures["outcome"] = "hurt" if number == 3 else chance.choice(["helped", "inconclusive"])
        return {
            "id": f"{number:016x}",
            "name": f"Étude {number}",
            "folded_name": f"étude {number}",
            "kind": "solver_layer" if number in (5, 9) else "distill",
            "status": "failed" if failed else "succeeded",
            "metric": "macro_f1",
            "created_at": number,
            **(dict.fromkeys(figures) if failed else figures),
        }

    with store.database.write() as connection:
        job = jobs.add(connection)
        connection.execute(insert(experiments).values(job=job), [row(number) for number in range(count)])
        jobs.close_if_empty(connection, job)
