"""Partitions of rows, the rules that they must meet, and the kernels that search among them."""

from cohortveil.grouping.loss import column_losses, released_values, written_classes
from cohortveil.grouping.partition import SUPPRESSED, Groups
from cohortveil.grouping.points import Points, to_points
from cohortveil.grouping.recode import Recoding, Rewrite, untouched
from cohortveil.grouping.rule import Rule, require_possible
