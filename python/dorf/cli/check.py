"""``dorf check``: the suspect trials of a data set."""

import json
import sys
from typing import Any

from dorf._util.terminal import as_text
from dorf.cli._reading import with_reading_options
from dorf.cli._summary import print_notes
from dorf.cli.options import AccessPoints, Carrier, Data, Json, Orientation, Pattern, Rate, Transmitter


@with_reading_options
def command(
    data: Data,
    pattern: Pattern = None,
    as_json: Json = False,
    rate: Rate = None,
    carrier: Carrier = None,
    transmitter: Transmitter = None,
    access_points: AccessPoints = None,
    orientation: Orientation = None,
    **reading: Any,
) -> None:
    """List the trials that may be mislabelled, copied, damaged or foreign, the most suspect first."""
    from dorf.datasets import load_dataset
    from dorf.evaluation import check

    dataset = load_dataset(
        data,
        pattern,
        allow_one_person=True,
        rate_hz=rate,
        carrier_hz=carrier,
        transmitter=transmitter,
        access_points=access_points,
        orientation=orientation,
        **reading,
    )
    suspects = check(dataset, progress=True)
    for suspect in suspects:
        print(json.dumps(suspect._asdict()) if as_json else as_text(f"{suspect.path}: {suspect.reason}"))
    print_notes(dataset, dataset.skipped)
    print(f"Suspect trials: {len(suspects):,} of {len(dataset):,}.", file=sys.stderr)
