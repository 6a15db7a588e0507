"""Runs plain functions as the nodes of a nipype workflow."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import nipype
from nipype.interfaces.base import DynamicTraitedSpec, SimpleInterface, TraitedSpec, traits
from nipype.interfaces.io import add_traits
from threadpoolctl import threadpool_limits

from socialrl.errors import UserError

# nipype passes on only the text of a node's traceback, so a user's problems travel by file.
_PROBLEMS = "problems.json"


class _Result(TraitedSpec):
    result = traits.Any()


class Step(SimpleInterface):
    """Calls a function, in the node's own folder, on the results of earlier steps."""

    input_spec = DynamicTraitedSpec
    output_spec = _Result

    def __init__(self, function: Callable[..., Any], needs: list[str]) -> None:
        super().__init__()
        self._function, self._needs = function, needs
        add_traits(self.inputs, needs)

    def _run_interface(self, runtime: Any) -> Any:
        earlier = {name: getattr(self.inputs, name) for name in self._needs}
        try:
            with threadpool_limits(1):  # the same sums, whatever the number of threads
                self._results["result"] = self._function(**earlier)
        except UserError as error:
            Path(_PROBLEMS).write_text(json.dumps(error.problems))
            raise
        return runtime


class Pipeline:
    """Steps whose results are kept in `folder`, so that a second attempt skips finished ones.

    nipype sees only the links between steps, so `folder` must be specific to all other arguments.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._workflow = nipype.Workflow(folder.name, base_dir=str(folder.parent))
        self._workflow.config["execution"] = {
            "crashdump_dir": str(folder),
            "crashfile_format": "txt",
            "create_report": False,
            "poll_sleep_duration": 0.2,
            "remove_unnecessary_outputs": False,
            "stop_on_first_crash": True,
        }

    def add(self, function: Callable[..., Any], suffix: str = "", **arguments: Any) -> nipype.Node:
        """An argument that is an earlier step stands for its result."""
        links = {name: node for name, node in arguments.items() if isinstance(node, nipype.Node)}
        fixed = {name: value for name, value in arguments.items() if name not in links}
        node = nipype.Node(
            Step(partial(function, **fixed), list(links)),
            name=function.__name__ + suffix,
            n_procs=fixed.get("threads", 1),
        )
        self._workflow.add_nodes([node])
        for name, earlier in links.items():
            self._workflow.connect(earlier, "result", node, name)
        return node

    def run(self, threads: int) -> dict[str, Any]:
        """The result of each step, by its name."""
        for stale in self._folder.glob(f"*/{_PROBLEMS}"):
            stale.unlink()
        try:
            plugin = "MultiProc" if threads > 1 else "Linear"
            graph = self._workflow.run(plugin, plugin_args={"n_procs": threads})
        except RuntimeError as error:
            if reports := sorted(self._folder.glob(f"*/{_PROBLEMS}")):
                raise UserError(*json.loads(reports[0].read_text())) from error
            raise
        return {node.name: node.result.outputs.result for node in graph.nodes}
