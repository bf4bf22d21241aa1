"""Memory and threads over 50 runs of the cell and an hour's slider moves: `python -m benchmarks.endurance [PATH]`."""

import sys

import psutil
from jupyter_client.manager import run_kernel

from benchmarks.common import print_result

MOVE_COUNT = 7200  # Two per second for an hour.
CELL_TEMPLATE = "import bizrec_widgets as bz\nworkbench = bz.Workbench({source!r})\nworkbench.wait()"
DRAG_TEMPLATE = """
sliders = list(workbench.tab("Calibrate").controls.values())
for move in range({first}, {last}):
    slider = sliders[move % len(sliders)].field
    lowest, _, step = slider.scale
    slider.value = lowest + step * (1 + move * 7 % 17)
    workbench.wait()
"""


def main(source):
    """Report the kernel's memory and thread count after repeated cell runs, and then after slider moves."""
    with run_kernel(kernel_name="python3") as client:

        def run_in_kernel(code):
            reply = client.execute_interactive(code, output_hook=lambda _: None, timeout=3600)["content"]
            assert reply["status"] == "ok", reply

        def describe_kernel_resources():
            kernel = max(psutil.Process().children(), key=lambda child: child.memory_info().rss)
            return f"{kernel.memory_info().rss / 2**20:.0f} MB, {kernel.num_threads()} threads"

        for count in range(1, 51):
            run_in_kernel(CELL_TEMPLATE.format(source=source))
            if count in (10, 30, 50):
                print_result(f"After {count} runs of the cell", describe_kernel_resources())
        for first, last in ((0, MOVE_COUNT // 10), (MOVE_COUNT // 10, MOVE_COUNT)):
            run_in_kernel(DRAG_TEMPLATE.format(first=first, last=last))
            print_result(f"After {last:,} moves", describe_kernel_resources())


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
