"""The ledger's submissions in order, and the final picks among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kit.core.metrics import find_metric
from kit.ledger import ledger
from kit.ledger.competition import manifest_if_any
from kit.ledger.entries import Entry, entries_of
from kit.ledger.ledger import Row
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest


class Pick(NamedTuple):
    entry: Entry
    reason: str


@dataclass(frozen=True)
class Standings:
    entries: list[Entry]
    manifest: Manifest

    @classmethod
    def of(cls, workspace: Workspace) -> "Standings":
        manifest = manifest_if_any(workspace)
        return cls(entries_of(workspace, ledger.read(workspace).rows, manifest), manifest)

    @property
    def rows(self) -> list[Row]:
        return [entry.row for entry in self.entries]

    def _gain(self, entry: Entry) -> float:
        is_current = entry.row["metric"] in ("", self.manifest.metric)
        return (self.manifest.scored_by if is_current else find_metric(entry.row["metric"])).gain(entry.cv)

    @cached_property
    def ranked(self) -> list[Entry]:
        """Those whose scores compare, best first."""
        comparable = (entry for entry in self.entries if not entry.unranked)
        return sorted(comparable, key=lambda entry: (-self._gain(entry), bool(entry.caveats)))

    def rank(self, entry: Entry) -> int | None:
        return None if entry.unranked else 1 + sum(self._gain(other) > self._gain(entry) for other in self.ranked)

    @cached_property
    def candidates(self) -> list[Entry]:
        """In the order of choice. A wrong file is never picked, and a suspect score only for lack of any other."""
        return sorted((entry for entry in self.ranked if not entry.file_faults), key=lambda entry: entry.is_suspect)

    @cached_property
    def picks(self) -> list[Pick]:
        """The best, and beside one that uses the pair graph the best that does not."""
        picks = [Pick(entry, "best complete CV") for entry in self.candidates[:1]]
        text = next((entry for entry in self.candidates if not entry.uses_graph), None)
        return [*picks, Pick(text, "best text only")] if text and text is not picks[0].entry else picks

    def passed_over(self) -> list[str]:
        """A sentence for each submission whose score looks better than the first pick's."""
        best = self.picks[0].entry if self.picks else None
        return [
            f"{entry.name} ({entry.cv:.4f}) is no pick; {'; '.join(entry.caveats)}."
            for entry in self.entries
            if entry.record
            and entry.cv is not None
            and entry not in [pick.entry for pick in self.picks]
            and (not best or (entry.row["metric"] == best.row["metric"] and self._gain(entry) > self._gain(best)))
        ]
