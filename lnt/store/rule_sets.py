"""Named rule sets. Saving one adds a version, and no version ever changes."""

from sqlalchemy import Connection, delete, func, insert, select

from lnt.errors import ConflictError, NotFoundError, unknown
from lnt.spec.comparison import rule_changes
from lnt.spec.rule_sets import RuleSetDiff, RuleSetDraft, RuleSetRecord, RuleSetSummary
from lnt.spec.rules import RULES, Rule, builtin_rule_sets
from lnt.spec.saved_rules import SAVED_RULES
from lnt.store import Store
from lnt.store.database import Now, advisory_lock
from lnt.store.tables import rule_sets

_SUMMARY = [column for column in rule_sets.c if column.name != "rules"]


def save(store: Store, name: str, draft: RuleSetDraft, created_by: str | None) -> RuleSetRecord:
    """Saving what the latest version already holds returns that version, so a repeated request is harmless."""
    if name in builtin_rule_sets():
        raise ConflictError(f"{name!r} is a built-in rule set; choose another name")
    content = {"rules": SAVED_RULES.dump_json(draft.rules).decode(), "description": draft.description}
    latest = select(rule_sets).where(rule_sets.c.name == name).order_by(rule_sets.c.version.desc()).limit(1)
    with store.database.write() as connection:
        advisory_lock(connection, f"rule set {name}")
        last = connection.execute(latest).first()
        version = last.version if last else 0
        if last is None or content != {"rules": last.rules, "description": last.description}:
            if draft.base_version not in (None, version):
                raise ConflictError(_outdated(name, version, last.created_by if last else None, draft.base_version))
            version += 1
            row = {"name": name, "version": version, "rule_count": len(draft.rules), "created_by": created_by}
            connection.execute(insert(rule_sets).values(**row, **content, created_at=Now()))
    return get(store, f"{name}@{version}")


def _outdated(name: str, latest: int, author: str | None, base: int | None) -> str:
    if not latest:
        return f"the rule set {name!r} does not exist yet, so its base version is 0, not {base}"
    return (
        f"the latest version of {name!r} is {latest}{f', by {author}' if author else ''}, not {base}; "
        "merge its changes into your rules, and save with it as the base version"
    )


def of_project(id: str) -> str:
    """The name under which the versions of a project's rules are kept. No user can save a name that has a colon."""
    return f"project:{id}"


def add_to_project(connection: Connection, id: str, version: int, rules: list[Rule], created_by: str | None) -> None:
    row = {"name": of_project(id), "version": version, "rule_count": len(rules), "created_by": created_by}
    connection.execute(insert(rule_sets).values(**row, rules=RULES.dump_json(rules).decode(), created_at=Now()))


def remove_of_project(connection: Connection, id: str) -> None:
    connection.execute(delete(rule_sets).filter_by(name=of_project(id)))


def get(store: Store, reference: str) -> RuleSetRecord:
    """`reference` is `name` for the latest version, or `name@version`."""
    name, pinned, version = reference.partition("@")
    if name in builtin_rule_sets() and (not pinned or version == "1"):
        return _builtin(name)
    query = select(rule_sets).where(rule_sets.c.name == name).order_by(rule_sets.c.version.desc()).limit(1)
    if pinned:
        query = query.where(rule_sets.c.version == (int(version) if version.isdecimal() and len(version) < 10 else 0))
    with store.database.read() as connection:
        row = connection.execute(query).first()
    if row is None:
        known = {summary.name: summary.version for summary in latest_versions(store)}
        raise NotFoundError(
            f"the rule set {name!r} has no version {version!r}; its latest is {known[name]}"
            if name in known
            else unknown("rule set", name, known)
        )
    return RuleSetRecord(**row._asdict() | {"rules": SAVED_RULES.validate_json(row.rules)})


def latest_versions(store: Store) -> list[RuleSetSummary]:
    """The latest version of each saved set, in order of name, followed by the built-in sets. Projects' are left out."""
    newest = select(rule_sets.c.name, func.max(rule_sets.c.version).label("version")).group_by("name").subquery()
    same = (newest.c.name == rule_sets.c.name) & (newest.c.version == rule_sets.c.version)
    with store.database.read() as connection:
        shared = select(*_SUMMARY).join(newest, same).where(~rule_sets.c.name.contains(":"))
        rows = connection.execute(shared.order_by(rule_sets.c.name))
        saved = [RuleSetSummary(**row._asdict()) for row in rows]
    return [*saved, *(RuleSetSummary(**vars(_builtin(name))) for name in builtin_rule_sets())]


def versions(store: Store, name: str) -> list[RuleSetSummary]:
    """All versions of a rule set, newest first."""
    query = select(*_SUMMARY).where(rule_sets.c.name == name).order_by(rule_sets.c.version.desc())
    with store.database.read() as connection:
        saved = [RuleSetSummary(**row._asdict()) for row in connection.execute(query)]
    return saved or [RuleSetSummary(**vars(get(store, name)))]


def diff(store: Store, reference: str, against: str | None) -> RuleSetDiff:
    """The changes since `against`, which is a version number or another rule set. The default is the version before."""
    after = get(store, reference)
    if against is None and after.version == 1:
        return RuleSetDiff(before=None, after=after.reference, rules=rule_changes([], after.rules))
    against = against or str(after.version - 1)
    before = get(store, f"{after.name}@{against}" if against.isdecimal() else against)
    return RuleSetDiff(before=before.reference, after=after.reference, rules=rule_changes(before.rules, after.rules))


def _builtin(name: str) -> RuleSetRecord:
    rules = builtin_rule_sets()[name]
    return RuleSetRecord(name=name, version=1, builtin=True, rule_count=len(rules), rules=rules)
