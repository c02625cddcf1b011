import gzip

import pytest

from lnt import limits
from lnt.data.loading import table_from_file
from lnt.data.table import Table
from lnt.errors import InputError

CLEAN = '# # B-NP\n1,000 CD I-NP\nNA NNP I-NP\n\n" `` O\n#tbt HT HT\ncafé NN B-NP\n# # B-NP\nTotal NN I-NP\n'
ROWS = [
    (0, "#", "#", "B-NP"), (0, "1,000", "CD", "I-NP"), (0, "NA", "NNP", "I-NP"), (1, '"', "``", "O"),
    (1, "#tbt", "HT", "HT"), (1, "café", "NN", "B-NP"), (1, "#", "#", "B-NP"), (1, "Total", "NN", "I-NP"),
]  # fmt: skip


def read(content, name="train.conll"):
    return table_from_file(content.encode() if isinstance(content, str) else content, name)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   ").replace("\n", " \t\r\n"),
        CLEAN.replace("\n\n", "\n\n \n\n") + "\n\n",
        "-DOCSTART- -X- O\n\n" + CLEAN.replace("\n\n", "\n-DOCSTART-\n"),
        "# by hand\n#\n# sent_id = 1\n" + CLEAN.replace("\n\n", "\n\n# id 2\n#begin a new document\n") + "# the end\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("é", "e\u0301"),
    ],
    ids=range(10),
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert read(content).frame.rows() == ROWS


def test_a_gzipped_file_survives_storage():
    stored = Table.from_bytes(read(gzip.compress(CLEAN.encode()), "train.conll.gz").to_bytes())
    assert stored.frame.rows() == ROWS
    assert stored.profile.longest_sentence == 5


def test_between_tabs_a_word_may_hold_a_space():
    assert read("in\tO\nNew York\tB-LOC\ntoday\tO\n").frame["column_1"].to_list() == ["in", "New York", "today"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# note\na DT B-NP\n\nb B-NP\nc NN I-NP\n", "line 4 has 2 cells where most lines have 3: 'b B-NP'"),
        ("a DT B-NP\nNew York NNP I-NP\nc NN I-NP\n", "line 2 has 4 cells"),
        ("a DT B-NP\n# #\nc NN I-NP\n", "line 2 has 2 cells"),
        ("\n# only a comment\n", "no words"),
        ("", "no words"),
        ("a O\n\n" + "a O\n" * (limits.SENTENCE_WORDS + 1), "the sentence at line 3 has 10,001 words"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_refused_with_its_line(content, message):
    with pytest.raises(InputError, match=message):
        read(content)
