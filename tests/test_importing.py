import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module

import bizrec_widgets as bz

IMPORT_SCRIPT = """
import csv, logging, sys, threading
import tqdm

def get_global_state():
    root = logging.getLogger()
    return csv.field_size_limit(), tqdm.tqdm.monitor_interval, root.level, list(root.handlers), threading.active_count()

before = get_global_state()
import bizrec_widgets as bz
assert not {"pandas", "numba", "sklearn", "altair", "ipywidgets"} & set(sys.modules), "Expected lazy imports."
for name in bz.__all__:
    getattr(bz, name)
import bizrec_widgets.charts, bizrec_widgets.cli
assert get_global_state() == before, (before, get_global_state())
assert "sklearn" not in sys.modules
assert None not in sys.modules.values()
"""


def test_import_is_lazy_and_has_no_global_side_effects():
    process = subprocess.run([sys.executable, "-c", IMPORT_SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


FIRST_CHART_SCRIPT = """
import sys
from bizrec_widgets.charts.lazy_altair import alt

assert "altair" not in sys.modules
alt.Chart().mark_point()
assert "altair" in sys.modules
"""


def test_altair_is_imported_by_the_first_chart():
    process = subprocess.run([sys.executable, "-c", FIRST_CHART_SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_every_function_signature_can_be_inspected():
    names = [bz.__name__, *(module.name for module in pkgutil.walk_packages(bz.__path__, "bizrec_widgets."))]
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    members = [member for module in modules for member in vars(module).values()]
    classes = [member for member in members if issubclass(type(member), type) and member.__module__ in names]
    members += [member for member_class in classes for member in vars(member_class).values()]
    functions = [member for member in members if inspect.isfunction(member) and member.__module__ in names]
    # Raises if an annotation uses a name that is not imported.
    signatures = [inspect.signature(function) for function in functions]
    assert len(signatures) > 1000
