"""Time the service against its peers. Run it on an idle machine."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import classic

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--seed", type=int, default=1, help="for the simulated tables")
commands = parser.add_subparsers(dest="benchmark", required=True)
commands.add_parser("classic", help=classic.__doc__).add_argument(
    "--skip-largest", action="store_true", help="leave out ten million rows, which take 3 GB of disk and of memory"
)
options = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    classic.run(Path(folder), options.seed, largest=not options.skip_largest)
