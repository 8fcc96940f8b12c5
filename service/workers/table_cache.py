"""The tables that one worker keeps in memory between jobs."""

from collections import OrderedDict
from pathlib import Path

from estimators import examples
from estimators.table import Table
from service.storage.parquet import open_table
from service.workers.tasks import EXAMPLE_PREFIX

_EXAMPLES = {EXAMPLE_PREFIX + "mroz": examples.mroz}
_MOST_TABLES = 32
_BYTES_PER_CELL = 8


class TableCache:
    """Drops the least recently used tables to stay within its size, but never the one in use."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder
        self._size = size
        self._tables: OrderedDict[str, Table] = OrderedDict()

    @property
    def references(self) -> tuple[str, ...]:
        return tuple(self._tables)

    def get(self, reference: str) -> Table:
        if reference not in self._tables:
            table = self._open(reference)
            # Columns load later and one by one, so room is made now for all of them.
            while self._tables and (
                len(self._tables) >= _MOST_TABLES or sum(map(_full_size, [table, *self._tables.values()])) > self._size
            ):
                self._tables.popitem(last=False)
            self._tables[reference] = table
        self._tables.move_to_end(reference)
        return self._tables[reference]

    def prime(self, reference: str) -> None:
        """Load a new table, if all of it fits, so that its first fit is as quick as its second."""
        table = self.get(reference)
        if _full_size(table) <= self._size:
            for name in table.names:
                table.column(name)

    def _open(self, reference: str) -> Table:
        if reference in _EXAMPLES:
            return Table.from_frame(_EXAMPLES[reference]())
        return open_table(self._folder, reference)


def _full_size(table: Table) -> int:
    return max(table.nbytes, table.n_rows * len(table.names) * _BYTES_PER_CELL)
