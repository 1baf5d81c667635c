"""The data: people, their tables, and typed columns."""

from cohortveil.cohort.bands import Bands, bands_of
from cohortveil.cohort.codes import Bools, Floats, Ints, combine, pack, rank_labels, row_with_each
from cohortveil.cohort.cohort import Cohort
from cohortveil.cohort.column import SECONDS_A_DAY, Column
from cohortveil.cohort.hierarchy import Hierarchy
from cohortveil.cohort.kinds import read_column
from cohortveil.cohort.names import name_words, spaced_name
from cohortveil.cohort.origin import Origin, Variable
from cohortveil.cohort.table import Table
