"""What the steward writes, and the plan that is resolved from it. Nothing here reads a table."""

from cohortveil.spec.columns import ColumnSpec, Kind, Roles
from cohortveil.spec.fields import FIRST, Name, Number
from cohortveil.spec.input import Input
from cohortveil.spec.plan import Plan, TablePlan, about_table, make_literal, rows_per_person
from cohortveil.spec.privacy import Privacy
from cohortveil.spec.roles import released_columns, resolve_roles, role_of
from cohortveil.spec.sections import MethodSpec, Sections, beside_spec, locate, with_privacy
from cohortveil.spec.settings import Settings, validate
from cohortveil.spec.thresholds import THRESHOLDS
