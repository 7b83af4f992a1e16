"""Which of a source's columns give each field."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from polyrec.core.errors import PolyrecError
from polyrec.ingest.columns.names import attribute_name, matching, squeezed
from polyrec.ingest.formats.source import Source
from polyrec.ingest.options import MAX_LIST_ITEMS, ImportOptions

ESSENTIAL = ("user_id", "item_id", "timestamp", "type")


@dataclass
class Layout:
    source: Source
    options: ImportOptions
    fields: dict[str, str] = field(default_factory=dict)  # role or attribute -> SQL over the source's cells
    origins: dict[str, list[int]] = field(default_factory=dict)  # role or attribute -> places of its columns

    def __post_init__(self) -> None:
        # Ignored columns lose their names, and so do the row numbers that data frames write.
        unwanted = [*self.options.ignored, "Unnamed: 0", "__index_level_0__"]
        parents = [column.partition(".")[0] for column in self.source.columns]
        ignored = {*matching(self.source.columns, unwanted), *matching(parents, unwanted)}
        self.columns = ["" if place in ignored else name.strip() for place, name in enumerate(self.source.columns)]

    def text(self, place: int) -> str:
        """SQL for a cell: trimmed, and NULL if empty."""
        return f"cell_text({self.source.cells[place]})"

    def take(self, name: str, place: int) -> None:
        self.derive(name, self.text(place), [place])

    def derive(self, name: str, expression: str, places: Sequence[int]) -> None:
        self.fields[name], self.origins[name] = expression, list(places)

    def drop(self, name: str) -> None:
        del self.fields[name], self.origins[name]

    def take_attribute(self, prefix: str, place: int) -> None:
        name = prefix + attribute_name(self.columns[place])
        if self.origins.get(name, [place]) != [place]:
            raise PolyrecError(
                f"{self.source.name}: the columns {self.columns[self.origins[name][0]]!r} and {self.columns[place]!r} "
                "have the same name. Rename or remove one."
            )
        self.take(name, place)

    def used(self) -> list[int]:
        return sorted({place for places in self.origins.values() for place in places})

    def unused(self) -> list[int]:
        used = set(self.used())
        return [place for place, column in enumerate(self.source.columns) if place not in used and squeezed(column)]

    def free_columns(self) -> list[str]:
        """The columns' names, with none for those that a field or a flag has taken."""
        flagged = matching(self.columns, [name for names in self.options.columns.values() for name in names])
        taken = {*self.used(), *flagged}
        return ["" if place in taken else column for place, column in enumerate(self.columns)]

    def nested_names(self, anywhere: bool, depth: int = 1) -> list[str]:
        """The ends of the free dotted names. `device.type` is no event's type, so most must lie beside the item."""
        beside = {self.columns[place].rpartition(".")[0] for place in self.origins.get("item_id", ())}
        paths = [column.split(".") for column in self.free_columns()]
        return [
            ".".join(keys[-depth:]) if keys[1:] and (anywhere or ".".join(keys[:-1]) in beside) else ""
            for keys in paths
        ]

    def item_list(self) -> int | None:
        """The number of the source's list whose every element is an event."""
        lists = (self.source.list_of.get(place) for place in self.origins.get("item_id", ()))
        return next((number for number in lists if number is not None), None)

    def problem(self) -> str:
        """SQL for why a row is unreadable. Some programs leave out empty cells at its end, but never these."""
        essential = (place for role in ESSENTIAL for place in self.origins.get(role, ()))
        cut_short = f"{self.source.short_width} <= {max(1, *essential)}"
        too_long = "false" if self.item_list() is None else f"place_in_list > {MAX_LIST_ITEMS}"
        return f"""coalesce({self.source.problem}, CASE WHEN {cut_short} THEN 'fewer cells than the header has'
            WHEN {too_long} THEN 'more than {MAX_LIST_ITEMS:,} items in one event' END)"""
