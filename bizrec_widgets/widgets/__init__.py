"""The workbench: panels that share one workspace."""

from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html, action, case_link
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.advise.panel import Advise
from bizrec_widgets.widgets.panels.calibrate.panel import Calibrate
from bizrec_widgets.widgets.panels.campaign.panel import Campaign
from bizrec_widgets.widgets.panels.compare.panel import Compare
from bizrec_widgets.widgets.panels.data.panel import Data
from bizrec_widgets.widgets.panels.diversity.panel import Diversity
from bizrec_widgets.widgets.panels.graph.panel import Graph
from bizrec_widgets.widgets.panels.knowledge.panel import Knowledge
from bizrec_widgets.widgets.workbench import Workbench
from bizrec_widgets.workspace.workspace import Workspace

__all__ = [
    "Advise",
    "Calibrate",
    "Campaign",
    "ChartHost",
    "Compare",
    "Data",
    "Diversity",
    "Graph",
    "Html",
    "Knowledge",
    "Panel",
    "Workbench",
    "Workspace",
    "action",
    "case_link",
]
