"""The package's files can be read from the bottom up."""

from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("riskbound", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # It raises a CycleError that lists the files of a circle.
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 300
