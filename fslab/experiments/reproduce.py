"""Execute the notebooks with papermill, and write them with their tables and figures."""

import logging
import re
import sys
from pathlib import Path

import nbformat
import papermill
import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from traitlets import default

from fslab.experiments.store import save_results
from fslab.paths import NOTEBOOKS
from fslab.tables.output import OutputFolder


class _ThisInterpreter(AsyncKernelManager):
    """Sees no installed kernel, so that "python3" is ipykernel in the running interpreter."""

    transport_encryption = "auto" if zmq.has("curve") else "disabled"  # type: ignore[assignment]

    @default("kernel_spec_manager")
    def _without_installed_kernels(self) -> KernelSpecManager:
        return KernelSpecManager(kernel_dirs=[])


def find_notebooks(names: list[str]) -> list[Path]:
    """The notebooks of these names, or all. A number in front and `.ipynb` may be left out."""
    paths = [path for path in NOTEBOOKS.glob("*.ipynb") if path.stem != "your_data"]
    paths.sort(key=lambda path: path.name.partition("_")[0].zfill(9))  # 2 comes before 10
    known = {_short_name(path.name): path for path in paths}
    for name in names:
        if _short_name(name) not in known:
            raise ValueError(f"Unknown notebook {name!r}. Choose from: {', '.join(known)}.")
    return [known[_short_name(name)] for name in names] or paths


def _short_name(name: str) -> str:
    return re.sub(r"^\d+_", "", Path(name).stem)


def reproduce(
    notebooks: list[str], *, full: bool, out: Path, jobs: int, scheduler: str | None
) -> None:
    """Run `notebooks` (all if empty), and write notebooks/, figures/ and data/results/ in `out`."""
    paths = find_notebooks(notebooks)
    out = out.expanduser()
    OutputFolder(out).check(f"notebooks/{path.name}" for path in paths)
    out.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths, 1):
        print(f"[{number}/{len(paths)}] {path.name}", file=sys.stderr)
        source = path.read_bytes()
        try:
            executed = papermill.execute_notebook(
                nbformat.reads(source.decode(), 4),  # braces in a path would make it a template
                None,  # written below, so that a failure leaves the last good copy
                parameters={"output": ".", "full": full, "jobs": jobs, "scheduler": scheduler},
                cwd=out,
                kernel_name="python3",
                kernel_manager_class=_ThisInterpreter,
                # An idle kernel logs the interrupt that precedes its shutdown as an error.
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
                progress_bar=False,
                stdout_file=sys.stderr,
                stderr_file=sys.stderr,
            )
        except KeyboardInterrupt:
            logging.getLogger("asyncio").disabled = True  # it would print the abandoned cell
            raise
        except papermill.PapermillExecutionError as error:
            raise RuntimeError(f"{path.name} failed. {error.ename}: {error.evalue}") from error
        name, content = f"notebooks/{path.name}", f"{nbformat.writes(_tidy(executed))}\n".encode()
        question = [c.source for c in executed.cells if "parameters" in c.metadata.get("tags", ())]
        save_results(out, question, {name: content}, replaceable={name: source})


def _tidy(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Remove what belongs to this one execution: its parameters, times and progress bars."""
    notebook.metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.tags]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.tags else {}
    for count, cell in enumerate((c for c in notebook.cells if c.cell_type == "code"), 1):
        cell.execution_count = count
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    return notebook
