from concurrent.futures import ThreadPoolExecutor

import pytest

from lnt.errors import ConflictError, InputError, NotFoundError
from lnt.store import tokens


def test_a_name_is_free_again_once_its_token_is_revoked(store):
    old = tokens.create(store.database, "nightly")
    with pytest.raises(ConflictError):
        tokens.create(store.database, "nightly")
    with pytest.raises(NotFoundError, match="did you mean 'nightly'"):
        tokens.revoke(store.database, "nighty")
    with pytest.raises(InputError):
        tokens.create(store.database, "two\nlines")
    tokens.revoke(store.database, "nightly")
    new = tokens.create(store.database, "nightly", "viewer")
    (token,) = tokens.list_all(store.database)
    assert (token.role, token.revoked_at) == ("viewer", None)
    assert tokens.digest(old) != token.digest == tokens.digest(new)


def test_the_first_token_is_made_once_ever(store):
    with ThreadPoolExecutor(6) as threads:
        assert len(list(filter(None, threads.map(tokens.create_first, [store.database] * 6)))) == 1
    tokens.revoke(store.database, tokens.FIRST_NAME)
    assert tokens.create_first(store.database) is None
