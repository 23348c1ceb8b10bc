"""The peak memory of `cclm predict` on ever longer spreadsheets of generated reviews.

Run it as `python -m benchmarks.spreadsheets [--model FOLDER] [ROWS...]`.
"""

import csv
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import xlsxwriter

from benchmarks.measuring import process

OPINIONS = ["We loved the pasta and the wine.", "I hated the soup.", "Nobody came to our table for an hour."]


def reviews(count: int) -> Iterator[list[str]]:
    generator = random.Random(0)
    yield ["id", "review"]
    for number in range(count):
        day, party, bill = generator.randint(1, 28), generator.randint(2, 9), generator.randint(20, 900)
        visit = f"On {day} March, {party} of us walked over from the station and paid {bill} pounds in all."
        yield [f"{number:07}", f"{visit} {generator.choice(OPINIONS)}"]


def save(path: Path, count: int) -> None:
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(reviews(count))
        return
    with xlsxwriter.Workbook(path) as book:  # with shared strings and row heights, as Excel saves it
        sheet = book.add_worksheet()
        for number, row in enumerate(reviews(count)):
            sheet.set_row(number, 30)
            sheet.write_row(number, 0, row)


@click.command()
@click.argument("counts", nargs=-1, type=int)
@click.option("--model", default=str(Path(__file__).with_name("word_list") / "recipe.toml"))
@click.option("--format", "formats", multiple=True, default=["csv", "xlsx"])
def main(counts: tuple[int, ...], model: str, formats: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for format in formats:
            source, output = Path(folder, f"in.{format}"), Path(folder, f"out.{format}")
            for count in counts or (10_000, 100_000):
                save(source, count)
                usage = process(
                    sys.executable, "-m", "cclm", "predict", model, source, "-o", output, repeats=1
                )
                size = output.stat().st_size / 2**20
                print(
                    f"{format}: {count:,} reviews, peak {usage.megabytes:.0f} MB, {size:.1f} MB written",
                    flush=True,
                )


if __name__ == "__main__":
    main()
