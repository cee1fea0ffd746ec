"""``dorf check``: the suspect trials of a data set."""

import json
import sys
from typing import Any

from dorf._util.terminal import as_text
from dorf.cli._reading import READING, UTHAMO, with_options
from dorf.cli._summary import print_notes
from dorf.cli.options import Data, Json, Pattern


@with_options(READING | UTHAMO)
def command(data: Data, pattern: Pattern = None, as_json: Json = False, **reading: Any) -> None:
    """List the trials that may be mislabelled, copied, damaged or foreign, the most suspect first."""
    from dorf.datasets import load_dataset
    from dorf.evaluation import check

    dataset = load_dataset(data, pattern, allow_one_person=True, **reading)
    suspects = check(dataset, progress=True)
    for suspect in suspects:
        print(json.dumps(suspect._asdict()) if as_json else as_text(f"{suspect.path}: {suspect.reason}"))
    print_notes(dataset, dataset.skipped)
    print(f"Suspect trials: {len(suspects):,} of {len(dataset):,}.", file=sys.stderr)
