"""Time the service against its peers. Run it on an idle machine."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import classic, families, upload

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--seed", type=int, default=1, help="for the simulated tables")
commands = parser.add_subparsers(dest="benchmark", required=True)
commands.add_parser("classic", help=classic.__doc__).add_argument(
    "--skip-largest", action="store_true", help="leave out ten million rows, which take 3 GB of disk and of memory"
)
commands.add_parser("families", help=families.__doc__).add_argument(
    "--shared",
    type=Path,
    default=Path(__file__).resolve().parents[2] / "shared",
    help="the folder of reference cases and their data; by default `shared`, beside the checkout",
)
commands.add_parser("upload", help=upload.__doc__)
options = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    if options.benchmark == "classic":
        classic.run(Path(folder), options.seed, largest=not options.skip_largest)
    elif options.benchmark == "upload":
        upload.run(Path(folder), options.seed)
    elif (options.shared / "reference").is_dir():
        families.run(Path(folder), options.seed, options.shared)
    else:
        parser.error(f"there are no reference cases in {options.shared}; name their folder with --shared")
