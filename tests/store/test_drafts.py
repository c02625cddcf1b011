from concurrent.futures import ThreadPoolExecutor

from lnt import limits
from lnt.store import drafts
from lnt.store.drafts import Draft


def test_of_several_writes_based_on_one_revision_one_is_accepted_and_the_others_are_told_of_it(store):
    with ThreadPoolExecutor(4) as pool:
        written = [Draft(owner="ann", page="rules", content=[tab, "\x00"]) for tab in range(4)]
        outcomes = list(pool.map(lambda draft: drafts.put(store.database, draft), written))
    assert sorted(accepted for accepted, _ in outcomes) == [False, False, False, True]
    assert [stored for _, stored in outcomes] == [drafts.get(store.database, "ann", "rules")] * 4
    assert drafts.get(store.database, "bob", "rules").content is None


def test_past_the_limit_a_person_loses_only_their_own_oldest_draft(store, monkeypatch):
    monkeypatch.setattr(limits, "DRAFTS", 2)
    pages = [("bob", "a"), ("ann", "a"), ("ann", "b"), ("ann", "c")]
    for owner, page in pages:
        drafts.put(store.database, Draft(owner=owner, page=page, content="typed"))
    assert [drafts.get(store.database, *page).revision for page in pages] == [1, 0, 1, 1]
