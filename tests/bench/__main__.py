"""python3 -m bench [cost] [shapes] [scale] [lab] [repairs-6.12]"""

import sys
import tempfile
from pathlib import Path

from bench import cost, lab, scale, shapes

PARTS = {"cost": cost.run, "shapes": shapes.run, "scale": scale.run, "lab": lab.run, "repairs-6.12": lab.run_newer_kernel}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"No such part: {', '.join(unknown)}. There are: {', '.join(PARTS)}.")
for name in sys.argv[1:] or PARTS:
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        PARTS[name](Path(scratch))
