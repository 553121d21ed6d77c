"""import-linter's contracts, on a graph that has the cimports too."""

from graphlib import CycleError, TopologicalSorter

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output
from importlinter.contracts.layers import LayersContract

from codegen.cimports import cimports


def _add_cimports(graph: ImportGraph) -> ImportGraph:
    for importer, imported, line, text in cimports():
        graph.add_import(importer=importer, imported=imported, line_number=line, line_contents=text)
    return graph


class Layers(LayersContract):
    def check(self, graph: ImportGraph, verbose: bool, **options: object) -> ContractCheck:
        return super().check(_add_cimports(graph), verbose, **options)


class NoCircles(Contract):
    """No module imports itself through others, even lazily or for types alone."""

    def check(self, graph: ImportGraph, verbose: bool, **options: object) -> ContractCheck:
        _add_cimports(graph)
        imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
        # Importing a module of a package counts as importing the package, whose __init__ may import it.
        imports = {
            module: {name for name in names if not f"{module}.".startswith(f"{name}.")}
            for module, names in imports.items()
        }
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"circle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check: ContractCheck) -> None:
        output.print_error(" -> ".join(reversed(check.metadata["circle"])))
