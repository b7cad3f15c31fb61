"""The table of country names: the bundled, model-written one, extended by the user's own."""

from pathlib import Path

from kit.data.tables import Column, read_table

_COLUMNS = (Column("name", ("name",)), Column("unified", ("unified",)))


def read_countries(extension: Path) -> dict[str, str]:
    countries: dict[str, str] = {}
    for path in filter(Path.exists, (Path(__file__).with_name("countries.csv"), extension)):
        table = read_table(path, _COLUMNS)
        countries |= zip(map(str.strip, table["name"]), map(str.strip, table["unified"]), strict=True)
    return countries
