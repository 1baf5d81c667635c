"""What any job needs from the process: errors, memory, threads, progress and optional libraries."""

from cohortveil.runtime.errors import BadInput, CannotRun, CohortveilError, RuleNotMet, fault, quoted, suggest
from cohortveil.runtime.extras import import_extra
from cohortveil.runtime.memory import require_room
from cohortveil.runtime.progress import announce
from cohortveil.runtime.result import Record, Result
from cohortveil.runtime.threads import cores, parallel_map
from cohortveil.runtime.version import VERSION
