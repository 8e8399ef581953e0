"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

PlantFile = Annotated[Path, Argument(metavar="PLANT", help="The plant file.")]
Areas = Annotated[list[str] | None, Option("--area", help="Only this area; may be repeated.")]
OneArea = Annotated[str | None, Option("--area", help="The area; may be left out if the plant has only one.")]
Which = Annotated[str, Option(help="champion, challenger or a version number.")]
Out = Annotated[Path, Option(help="The CSV file to write.")]
Trials = Annotated[int | None, Option(min=1, help="How many candidates to train for each area.")]
At = Annotated[str | None, Option(metavar="TIME", help="Read records up to this time, not to the last.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Leave out this time and all after it.")]
