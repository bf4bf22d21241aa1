"""Synthetic BI consultancy. A client's selections depend on its process, industry, goal and target group."""

import math
import random

import pandas as pd

SCHEMA = """\
synthetic = true
label = "customer"
partition = "process"
group = "customer"

[attributes]
industry = { kind = "taxonomy", weight = 0.24 }
goal = { kind = "text", weight = 0.06 }
target_group = { kind = "set", weight = 0.1 }
items = { weight = 0.6 }
"""
# Per branch: parent, similarity between its industries, the industries, and preferred dimensions.
BRANCHES = {
    "Manufacturing": ("Goods", 0.7, "Machinery, Food, Pharmaceuticals", "Plant, Product line, Material group, Batch"),
    "Trade": ("Goods", 0.7, "Retail, Wholesale", "Store, Brand, Season, Sales channel"),
    "Utilities": ("Goods", 0.6, "Energy, Water", "Grid area, Tariff, Meter type, Asset class"),
    "Project business": (
        "Services",
        0.7,
        "Construction, Software, Engineering",
        "Project, Phase, Skill, Contract type",
    ),
    "Standing services": (
        "Services",
        0.5,
        "Insurance, Healthcare, Transport",
        "Service line, Branch office, Risk class",
    ),
}
DIMENSIONS = "Month, Year, Quarter, Week, Region, Country, Business unit, Cost centre, Legal entity, Currency, Scenario"
# Per process: case count, process-specific dimensions, and the KPIs of each goal.
PROCESSES = {
    "Sales": (18, "Customer, Customer segment, Product, Sales representative", {
        "grow revenue": "Revenue, Revenue growth, Revenue against budget, Units sold, Order intake, Order backlog",
        "protect margins": "Gross margin, Discount rate, Average price, Contribution margin, Rebates, Cost of sales",
        "fill the pipeline": "Pipeline value, Win rate, Open quotes, Quote value, Sales cycle, Forecast accuracy",
        "keep customers": "Active customers, Churn rate, Repeat order rate, Revenue per customer, New customers",
        "steer the field team": "Customer visits, Quota attainment, Commission, Revenue per representative",
    }),
    "Finance": (15, "Account, Profit centre, Debtor, Creditor", {
        "report profit": "Revenue, EBIT, EBITDA, Net income, Operating expenses, Depreciation",
        "control budgets": "Budget, Actual, Budget variance, Forecast, Prior year actual, Overhead rate",
        "secure liquidity": "Cash balance, Operating cash flow, Free cash flow, Working capital, Quick ratio",
        "collect receivables": "Open receivables, Overdue receivables, Days sales outstanding, Bad debt, Dunning level",
        "watch the balance sheet": "Equity ratio, Net debt, Return on capital, Capital expenditure, Fixed assets",
    }),
    "Procurement": (9, "Supplier, Commodity, Buyer, Purchasing group", {
        "cut spend": "Purchase volume, Savings, Price variance, Off-contract spend, Spend per supplier",
        "rate suppliers": "Supplier delivery rate, Supplier defect rate, Supplier lead time, Active suppliers",
        "speed up ordering": "Purchase orders, Order cycle time, Cost per order, Open requisitions, Approval time",
        "use payment terms": "Days payables outstanding, Cash discount taken, Open payables, Blocked invoices",
    }),
    "Logistics": (8, "Warehouse, Carrier, Route, Product", {
        "lower stock": "Stock value, Stock turnover, Days of supply, Slow-moving stock, Safety stock, Stock write-offs",
        "deliver on time": "On-time delivery rate, Fill rate, Delivery lead time, Back orders, Late shipments",
        "cut freight cost": "Freight cost, Freight cost per tonne, Truck utilisation, Shipments, Empty kilometres",
        "run the warehouse": "Picks per hour, Picking errors, Space utilisation, Dock-to-stock time",
    }),
    "Production": (8, "Machine, Shift, Work centre, Product", {
        "raise output": "Output quantity, Capacity utilisation, Throughput time, Schedule adherence, Work in progress",
        "reduce scrap": "Scrap rate, Rework hours, First-pass yield, Cost of quality, Defects per batch",
        "avoid downtime": "Downtime, Equipment effectiveness, Time between failures, Set-up time, Maintenance cost",
        "know unit costs": "Unit cost, Material usage, Energy per unit, Labour hours per unit",
    }),
    "Human resources": (7, "Department, Job level, Age band, Employment type", {
        "plan headcount": "Headcount, Full-time equivalents, Joiners, Leavers, Planned headcount",
        "control staff cost": "Personnel cost, Average salary, Overtime hours, Bonus, Holiday balance",
        "retain people": "Staff turnover, Absence rate, Length of service, Training days, Engagement score",
        "hire faster": "Open positions, Time to hire, Cost per hire, Applications, Offer acceptance rate",
    }),
    "Projects": (7, "Project, Project manager, Customer, Activity", {
        "bill more hours": "Billable hours, Utilisation, Average hourly rate, Unbilled hours, Internal hours",
        "stay within budget": "Project cost, Project budget, Cost to complete, Project margin, Change requests",
        "meet deadlines": "Milestones met, Schedule variance, Percent complete, Overdue tasks, Open risks",
        "plan resources": "Booked capacity, Free capacity, Subcontractor cost, Order backlog",
    }),
    "Marketing": (5, "Campaign, Medium, Customer segment, Product", {
        "win leads": "Leads, Qualified leads, Cost per lead, Conversion rate, New customers",
        "prove campaign value": "Campaign cost, Campaign revenue, Return on marketing, Response rate, Marketing budget",
        "grow online reach": "Website visits, Click rate, Newsletter subscribers, Bounce rate, Market share",
    }),
    "Customer service": (5, "Agent, Contact channel, Priority, Customer", {
        "answer faster": "Tickets, Open tickets, First response time, Resolution time, Service level",
        "satisfy customers": "Satisfaction score, Complaints, First-contact resolution, Escalations, Churn rate",
        "lower service cost": "Cost per ticket, Warranty cost, Tickets per agent, Field visits, Returns",
    }),
}  # fmt: skip
ITEMS_BY_TARGET_GROUP = {
    "top management": "Year, Quarter, Legal entity",
    "middle management": "Month, Cost centre",
    "employees": "Week",
}
GOAL_PREFIXES = ("We want to", "Management needs to", "One view of the figures to", "Replace spreadsheets and")
CUSTOMER_COUNT = 42


def _split_list(text: str) -> list[str]:
    return text.split(", ")


def generate_tables(rng: random.Random) -> dict[str, pd.DataFrame]:
    branch_by_industry = {industry: branch for branch, row in BRANCHES.items() for industry in _split_list(row[2])}
    customers = {f"Client {number:02}": rng.choice(list(branch_by_industry)) for number in range(1, CUSTOMER_COUNT + 1)}
    cases, selections, diagrams, kinds = [], [], [], {}
    for process, (case_count, process_dimensions, goals) in PROCESSES.items():
        dimensions = _split_list(process_dimensions) + _split_list(DIMENSIONS)
        dimensions = list(
            dict.fromkeys(dimensions + [dimension for row in BRANCHES.values() for dimension in _split_list(row[3])])
        )
        kpis = [kpi for text in goals.values() for kpi in _split_list(text)]
        kinds |= dict.fromkeys(kpis, ("KPI", process)) | dict.fromkeys(dimensions, ("Dimension", ""))
        item_bias = {item: rng.gauss(0, 0.4) for item in kpis + dimensions}
        industry_bias = {
            (node, item): rng.gauss(0, 1.8) for node in (*BRANCHES, "Goods", "Services") for item in item_bias
        }
        goal_bias = {(branch, goal): rng.gauss(0, 1.2) for branch in BRANCHES for goal in goals}
        for goal, text in list(goals.items())[:3]:
            diagrams += [(f"{process}: {goal}", item) for item in [*_split_list(text)[:3], dimensions[0], "Month"]]
        for customer in rng.sample(list(customers), case_count):
            branch = branch_by_industry[customers[customer]]
            selected_goals = sorted(goals, key=lambda goal: -goal_bias[branch, goal] - rng.gauss(0, 1))[
                : rng.randint(2, 3)
            ]
            target_groups = rng.sample(list(ITEMS_BY_TARGET_GROUP), rng.randint(1, 2))
            logits = (
                dict.fromkeys(kpis, -1.0)
                | dict.fromkeys(dimensions, -5.0)
                | dict.fromkeys(_split_list(DIMENSIONS), 0.2)
            )
            for text in (
                process_dimensions,
                BRANCHES[branch][3],
                *map(goals.get, selected_goals),
                *map(ITEMS_BY_TARGET_GROUP.get, target_groups),
            ):
                logits |= dict.fromkeys(_split_list(text), 2.0)
            case_id, case_bias = f"c{len(cases) + 1:02}", rng.gauss(0.4, 0.6)
            goal = f"{rng.choice(GOAL_PREFIXES)} {', '.join(selected_goals[:-1])} and {selected_goals[-1]}"
            cases.append((case_id, customer, process, customers[customer], goal, ";".join(target_groups)))
            logits = {
                item: logits[item] + industry_bias[branch, item] + industry_bias[BRANCHES[branch][0], item]
                for item in logits
            }
            odds = {item: math.exp(logits[item] + item_bias[item] + case_bias) for item in logits}
            selections += [
                (case_id, item) for item, item_odds in odds.items() if rng.random() < item_odds / (1 + item_odds)
            ]
    tree = [("All industries", "", 0), ("Goods", "All industries", 0.3), ("Services", "All industries", 0.3)]
    tree += [(branch, row[0], row[1]) for branch, row in BRANCHES.items()]
    tree += [(industry, branch, 1) for industry, branch in branch_by_industry.items()]
    items = [(item, item, *kind) for item, kind in kinds.items()]
    return {
        "cases": pd.DataFrame(cases, columns=["case_id", "customer", "process", "industry", "goal", "target_group"]),
        "selections": pd.DataFrame(selections, columns=["case_id", "item"]),
        "items": pd.DataFrame(items, columns=["item", "name", "category", "subcategory"]),
        "taxonomy": pd.DataFrame(tree, columns=["node", "parent", "similarity"]),
        "diagrams": pd.DataFrame(diagrams, columns=["diagram", "item"]),
    }
