"""Hundreds of real training jobs, while their processes and servers are killed, paused and emptied."""

from benchmarks.harness import options
from lnt.settings import Settings
from tests.faults import run

TAKEOVER_SECONDS = 30


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    default_lease = Settings.model_fields["lease_seconds"].default
    outcome = run(arguments.jobs, batch=10, seed=arguments.seed, workers=3, lease_seconds=default_lease)
    slowest = max(outcome.takeovers, default=0)
    if slowest > TAKEOVER_SECONDS:
        outcome.violations.append(f"a dead worker's job waited longer than {TAKEOVER_SECONDS} s")
    print(f"{arguments.jobs} jobs, {outcome.retries} retries, {outcome.faults.total()} faults: {dict(outcome.faults)}")
    print(f"{len(outcome.takeovers)} jobs taken over from dead workers, the slowest after {slowest:.1f} s")
    if outcome.violations:
        raise SystemExit("\n".join(outcome.violations))
    print("every job ended once, with the metrics of an undisturbed run")


if __name__ == "__main__":
    main()
