"""What a kind of promise is: what it allows, which files it writes, how they are checked, and its words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from cohortveil.check.classes import Figures, check_sensitive
from cohortveil.check.results import Check, Histories
from cohortveil.folder.accounts import Accounts
from cohortveil.folder.layout import shared_file
from cohortveil.guarantees.attackers import say_curve
from cohortveil.guarantees.results import Verdict
from cohortveil.risk.results import Assessment, rows_mask
from cohortveil.runtime import Record
from cohortveil.spec import TablePlan
from cohortveil.storage.blocks import Read
from cohortveil.storage.cells import Cells
from cohortveil.text.mask import Mask
from cohortveil.text.words import percent, rows_of

ONE_RELEASE = "This is about one release. Two releases of the same people can be combined to learn more."


class WrittenTable(Record):
    """One table of a release, as the checker read it back."""

    cells: Cells
    plan: TablePlan
    figures: Figures
    people: pl.DataFrame | None
    """Each input row's `person` and `released_row`; None without private/."""
    read: Read
    """Gives any of the release's files."""


class Judged(Record):
    """What a verdict on one table is made from."""

    plan: TablePlan
    checks: tuple[Check, ...]
    after: Assessment
    linked: Sequence[Histories]
    caveats: Sequence[str]
    accounts: Accounts | None
    homogeneous: int = 0
    """The people whose crowd shares one sensitive value."""


class Guarantee:
    """The defaults promise nothing, and allow nothing that rests on a promise."""

    kind: str
    """Its name in a summary."""
    formal = False
    """Whether the checker can find it true."""
    forms_classes = False
    """Whether its protection is the size of a class of equal quasi-identifiers."""
    counts_apply = True
    """Whether the sizes of the released classes say anything of risk."""
    covers_file = False
    """Whether one epsilon holds for the whole file, so that a ledger can account for it."""
    spans_tables = False
    """Whether it still holds, and is measured, once tables are joined."""
    synthetic = False
    """Whether the released rows are made up, so that none corresponds to a row of the input."""
    cuts_identifiers = False
    """Whether dates, ages and ZIP codes are cut short, in whichever column they are."""
    group_column: str | None = None
    """A column of the release that says which rows pool their sensitive values, where the class does not."""
    fallback: "Guarantee | None" = None
    """What is left where a plan does not earn it."""
    sensitive_change = "Its true value. Blanks, spaces and spellings are made uniform."
    attacker_note = "This release promises nothing against them. The figures below show how exposed it is."
    researcher_note = ""

    @property
    def hides_in_groups(self) -> bool:
        """Whether a row's sensitive value is hidden among those of its group."""
        return self.formal and not self.covers_file

    def is_earned(self, plan: TablePlan) -> bool:
        """For a plan with every column named."""
        return True

    def protects(self, plan: TablePlan) -> bool:
        return self.formal

    def list_noised(self, plan: TablePlan) -> tuple[str, ...]:
        """The quasi-identifiers and sensitive columns that the plan's epsilon covers."""
        names = (*plan.roles.quasi, *plan.roles.sensitive) if plan.privacy.epsilon else ()
        return tuple(name for name in names if not plan.column(name).truthful)

    def list_blurred(self, plan: TablePlan) -> tuple[str, ...]:
        """The quasi-identifiers that no other released column may give back."""
        return ()

    def plan_written(self, plan: TablePlan) -> TablePlan:
        """The plan by which the written file is read."""
        return plan

    def list_files(self, plan: TablePlan) -> list[str]:
        """What one table is shared as. The rows come first."""
        return [shared_file(plan)]

    def split(self, cells: Cells, plan: TablePlan, groups: np.ndarray) -> list[Cells]:
        """The content of each of those files, from the released cells and each row's group."""
        return [cells]

    def rejoin(self, files: Sequence[Cells]) -> Cells:
        """One table again, from those files."""
        return files[0]

    def check(self, table: WrittenTable) -> Iterator[Check]:
        """All that it promises beyond the sizes of the classes."""
        return check_sensitive(table.figures, table.plan)

    @property
    def headline(self) -> str:
        return "The rule holds in the written file." if self.formal else "No formal guarantee."

    def state(self, plan: TablePlan, after: Assessment) -> str:
        """The promise, in a sentence that claims only what was checked."""
        raise NotImplementedError

    def list_limits(self, plan: TablePlan, after: Assessment) -> Iterator[str]:
        yield (
            f"There is no k-anonymity: {say_rows(after.at_risk['0.1'], after)} have a risk above 10%, and whether "
            "someone is in the file shows."
        )
        yield from say_singled_out(after)

    def judge(self, found: Judged) -> Verdict:
        plan, after = found.plan, found.after
        limits = (*self.list_limits(plan, after), *found.caveats, *_list_tool_limits(plan, found.linked), ONE_RELEASE)
        return Verdict(self.kind, self.state(plan, after), found.checks, limits)

    def describe_attacker(self, plan: TablePlan) -> Mapping[str, str]:
        """What is assumed, under a heading each."""
        return {
            "They know": "That a patient is in the data, and her quasi-identifiers, as a neighbour or an employer "
            "might.",
            "They want": "To find her row, or to learn one of her sensitive values.",
            "They lack": "Her other columns, any other release about her, the evidence and the steward's private "
            "files.",
            "Note": self.attacker_note,
        }

    def describe_threshold(self, plan: TablePlan, after: Assessment) -> str:
        return "This release has no threshold of risk that its method guarantees."


def say_rows(count: int, found: Assessment) -> str:
    mask = rows_mask(found)
    return rows_of(mask(count), mask(found.rows))


def say_singled_out(after: Assessment) -> Iterator[str]:
    if after.exposed_by:
        yield say_curve(after)


def _list_tool_limits(plan: TablePlan, linked: Sequence[Histories]) -> Iterator[str]:
    options, actions = plan.method.model_extra or {}, {column.action for column in plan.columns.values()}
    for found in linked:
        histories, unique = map(Mask(), (found.histories, found.unique))
        yield (
            f'"{found.column}" links rows into {histories} histories, of which {unique} '
            f"({percent(unique / histories)}) are unique by their quasi-identifiers alone."
        )
    if options.get("sample", 1) < 1:
        yield "Sampling makes it unsure whether someone is in the file. It does nothing for a person known to be in it."
    if options.get("permute"):
        yield "Shuffling hides which row of a class has which sensitive value, and not which values the class has."
    if "pseudonymize" in actions:
        yield "Whoever has the key can undo the pseudonyms, and releases that share a key can be joined."
    if "mask" in actions:
        yield "What a mask leaves showing is as telling as any kept column."
    if "shift" in actions:
        yield (
            f"A shifted date shows its period to within {plan.privacy.max_shift_days:,} days, and one known date "
            "undoes a patient's whole shift."
        )
