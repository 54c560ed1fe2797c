"""Map a table's header to our column names, after applying the user's renames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hsri_eval.errors import InputError
from hsri_eval.files.cells import fold


class MissingColumns(InputError):
    def __init__(self, message: str, names: Sequence[str]) -> None:
        super().__init__(message)
        self.names = names


class Renames:
    """The user's OLD=NEW pairs. Names are compared after `form` normalises them. An empty NEW ignores the name."""

    def __init__(self, given: Sequence[str], form: Callable[[str], str] = fold) -> None:
        self._form = form
        self.new: dict[str, str] = {}
        self.unused: dict[str, str] = {}
        for rename in given:
            old, equals, new = rename.partition("=")
            if not equals or not form(old) or form(old) in self.new:
                raise InputError(f"--rename {rename!r} should be OLD=NEW, with each OLD given once.")
            self.new[form(old)], self.unused[form(old)] = new.strip(), rename

    def __call__(self, name: str) -> str:
        self.unused.pop(old := self._form(name), None)
        return self.new.get(old, name)

    def of_header(self, header: Sequence[str]) -> list[str]:
        """Rename a header's columns. A renamed column replaces any column that already had the new name."""
        renamed = {name: self(name) for name in header if self._form(name) in self.new}
        displaced = set(map(self._form, renamed.values()))
        return [renamed.get(name, "" if self._form(name) in displaced else name) for name in header]


@dataclass(frozen=True)
class Columns:
    """The columns that a table must have. `aliases` map other names to ours, for a table that lacks ours.

    `advice` says, for a column, what to do if it is missing.
    """

    required: Sequence[str]
    aliases: Mapping[str, str] = field(default_factory=dict)
    rename: Callable[[list[str]], list[str]] | None = None
    advice: Mapping[str, str] = field(default_factory=dict)
    marks: Sequence[str] = ()
    """An object in nested JSON is a row if it has one of these columns, or by default the first required one."""
    keeps_originals: bool = False
    """Whether each row also has its cells under the file's own names."""

    def names(self, header: Sequence[object]) -> list[str]:
        given = [str(name) for name in header]
        names = [fold(name) for name in (self.rename(given) if self.rename else given)]
        aliases = {other: ours for other, ours in self.aliases.items() if ours not in names}
        return [aliases.get(name, name) for name in names]

    def checked_names(self, header: Sequence[object], where: str) -> list[str]:
        names = self.names(header)
        if missing := [name for name in self.required if name not in names]:
            found = ", ".join(name[:30] for name in names[:20] if name)
            advice = " If the column has another name, give it with --rename OLD=NEW." if self.rename else ""
            advice += self.advice.get(missing[0], "")
            verb = "is" if len(missing) == 1 else "are"
            message = f"{where}: {', '.join(missing)} {verb} missing. The fields there are: {found}.{advice}"
            raise MissingColumns(message, missing)
        if repeated := [name for name in set(names) if name and names.count(name) > 1]:
            raise InputError(f"{where}: two columns are called {repeated[0]}. Remove or rename one.")
        return names
