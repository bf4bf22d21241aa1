"""Write a report in the format given by the file's suffix."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from bizrec_widgets._utils.files import write_atomically
from bizrec_widgets._utils.output_paths import check_output_path
from bizrec_widgets.advice.advice import check_model_and_engagement
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.proposal import Proposal, View, build_proposal
from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.advice.report.content import build_report_content
from bizrec_widgets.advice.report.page import render_page
from bizrec_widgets.advice.report.validation import check_partition, check_values
from bizrec_widgets.advice.report.workbook import render_workbook
from bizrec_widgets.errors import InputError
from bizrec_widgets.model.model import Model
from bizrec_widgets.recommenders.auto.forecast.history import has_repeat_purchases

FORMATS = {".pptx": "PowerPoint", ".html": "Web page", ".xlsx": "Excel"}


def write_report(
    path: str | PathLike[str],
    model: Model,
    engagement: Engagement,
    *,
    n: int = 10,
    name_clients: bool = False,
    overwrite: bool = False,
    view: View | None = None,
    template: str | PathLike[str] | None = None,
    policy: RedactionPolicy | None = None,
) -> Path:
    """Write a report for a client: a summary, what was agreed, the advice with its reasons, and an appendix.

    An item is named only if at least three customers hold it, the client alone holds it, or `policy` releases it.
    A value that matches no case is refused, and so is a client without a partition if the cases have several.

    Parameters
    ----------
    path : str or path
        The file to write. Its suffix selects the format: `.pptx`, `.html` or `.xlsx`.
    model : Model
        A fitted recommender.
    engagement : Engagement
        The client, with the consultant's comment, rewordings and the notes to print.
    n : int, default 10
        The number of items in each list.
    name_clients : bool, default False
        Whether to name similar clients and withhold nothing. The engagement's own `name_clients` does the same.
    overwrite : bool, default False
        Whether to replace a file that exists. The files that the cases were read from are never replaced.
    view : {"one", "standard", "restock"}, optional
        One list, standard and customised items apart, or cross-sell and restock apart. By default a known customer
        gets "restock" if items are bought more than once, and any other client "one".
    template : str or path, optional
        The firm's own `.pptx` or `.potx` file, whose layouts, fonts and colours the deck takes. Its slides
        are left out.
    policy : RedactionPolicy, optional
        The firm's releases, such as a workspace's `redaction_policy`. By default nothing is released.

    Returns
    -------
    pathlib.Path
        The file that was written.

    Examples
    --------
    >>> import tempfile
    >>> import bizrec_widgets as bz
    >>> model = bz.Hybrid().fit(bz.sample("bi_consultancy"))
    >>> client = bz.Engagement({"customer": "Acme", "process": "Sales"}, ["Revenue"], comment="Start small.")
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     "Start small." in bz.write_report(f"{directory}/acme.html", model, client).read_text(encoding="utf-8")
    True
    """
    check_model_and_engagement(model, engagement)
    policy = RedactionPolicy() if policy is None else policy
    if not isinstance(policy, RedactionPolicy):
        raise InputError(f"`policy` must be a bz.RedactionPolicy, got {policy!r}.")
    template_path = None if template is None else Path(template).expanduser()
    target = Path(path)
    suffix = target.suffix.casefold()
    if suffix not in FORMATS:
        raise InputError("end the report's name with .pptx, .html or .xlsx.", file=str(target))
    check_target = partial(check_output_path, target, [*model.cases.sources, *filter(None, [template_path])], overwrite)
    check_target()  # Fail before the slow work; the write checks again under its lock.
    if template_path and suffix != ".pptx":
        raise InputError("a template is for PowerPoint. End the report's name with .pptx.", file=str(target))
    if view is None:
        view = "restock" if engagement.customer is not None and has_repeat_purchases(model.cases) else "one"
    template_bytes = _read_template(template_path) if template_path else None
    queries, _ = model.ask(**engagement.options())
    check_partition(queries)
    check_values(queries)
    proposal = build_proposal(model, engagement, n, view)
    if name_clients:
        engagement = replace(engagement, name_clients=name_clients)
    return write_atomically(
        target, render_report(suffix, proposal, engagement, policy, template_bytes), check_target=check_target
    )


def render_report(
    suffix: str, proposal: Proposal, engagement: Engagement, policy: RedactionPolicy, template: bytes | None = None
) -> bytes:
    """Return the report on `proposal` as file content. `suffix` is a key of `FORMATS`."""
    content = build_report_content(proposal, engagement, policy)
    if suffix == ".pptx":
        from bizrec_widgets.advice.report.deck.writing import render_deck  # It loads python-pptx.

        return render_deck(content, template)
    return render_page(content) if suffix == ".html" else render_workbook(content)


def _read_template(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"the template cannot be read ({error.strerror}).", file=str(path)) from None
