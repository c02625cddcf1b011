"""Hundreds of real training jobs, while their processes and servers are killed, paused, emptied and filled."""

from benchmarks.harness import options
from lnt.settings import Settings
from tests.faults import run

TAKEOVER_SECONDS = 30
STORAGES = ("S3", "small disk")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--jobs", type=int, default=250, help="for each kind of storage")
    parser.add_argument("--storage", nargs="+", choices=STORAGES, default=STORAGES)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    default_lease = Settings.model_fields["lease_seconds"].default
    violations = []
    for storage in arguments.storage:
        outcome = run(arguments.jobs, 10, arguments.seed, workers=3, lease_seconds=default_lease, storage=storage)
        slowest = max(outcome.takeovers, default=0)
        print(f"{storage}: {outcome.jobs} jobs, {outcome.retries} retries")
        print(f"{outcome.faults.total()} faults: {dict(outcome.faults)}")
        print(f"{len(outcome.takeovers)} jobs taken over from dead workers, the slowest after {slowest:.1f} s")
        violations += outcome.violations
        if slowest > TAKEOVER_SECONDS:
            violations.append(f"a dead worker's job waited longer than {TAKEOVER_SECONDS} s")
    if violations:
        raise SystemExit("\n".join(violations))
    print("every job ended once, nothing acknowledged was lost, there was no 500, and deleting everything left no file")


if __name__ == "__main__":
    main()
