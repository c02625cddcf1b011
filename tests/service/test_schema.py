from benchmarks.fuzzing import fuzz


def test_schemathesis_finds_no_500_and_no_answer_outside_the_schema(postgres_url):
    assert fuzz(postgres_url, "--seed=0", "--phases=fuzzing", "--max-examples=3")
