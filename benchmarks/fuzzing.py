"""Random requests from Schemathesis, on both databases. None may get a 5xx, or a response outside the schema."""

import sys

from benchmarks.harness import options
from tests.fuzzing import fuzz
from tests.servers import postgres_database


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--examples", type=int, default=30, help="for each operation")
    given = parser.parse_args()
    with postgres_database() as postgres:
        findings = [fuzz(url, f"--seed={given.seed}", f"--max-examples={given.examples}") for url in (None, postgres)]
    sys.exit(not all(each.passed for each in findings))


if __name__ == "__main__":
    main()
