from graphlib import TopologicalSorter

import grimp


def test_no_module_is_in_an_import_cycle():
    """import-linter compares siblings only, so it misses a cycle between a package's `__init__` and its modules."""
    graph = grimp.build_graph("lnt", "lnt_service", "lnt_worker", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # A cycle raises an error that lists its modules.
    assert order.index("lnt.store.database") < order.index("lnt.store")
