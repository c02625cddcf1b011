from lnt.store import sessions, tokens


def test_a_session_stands_for_its_token_until_it_ends_or_expires(store, monkeypatch):
    database = store.database
    tokens.create(database, "ana")
    (token,) = tokens.list_all(database)
    kept, ended = sessions.begin(database, token), sessions.begin(database, token)
    sessions.end(database, ended)
    monkeypatch.setattr(sessions, "SECONDS", -1)
    expired = sessions.begin(database, token)
    found = [sessions.token_digest(database, secret) for secret in (kept, ended, expired, token.digest)]
    assert found == [token.digest, None, None, None]
