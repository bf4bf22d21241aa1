"""Functions from a data frame to an Altair chart.

Given None in place of a frame, a chart reads the named dataset "rows", so that a panel can send new rows without
building the chart again. Altair is slow to import, so it comes from `lazy_altair`.
"""
