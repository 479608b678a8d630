"""The peak memory of `hornbeam predict` on a long file. It needs Linux or macOS, and 1 GB of disk.

python benchmarks/predict_memory.py [ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
COMMAND = [sys.executable, "-m", "hornbeam"]
# In a process of its own, because a child's peak memory starts from its parent's.
TO_PARQUET = """
import sys, pyarrow.csv, pyarrow.parquet
batches = pyarrow.csv.open_csv(sys.argv[1])
with pyarrow.parquet.ParquetWriter(sys.argv[2], batches.schema) as writer:
    for batch in batches:
        writer.write(batch)
"""


def measure(arguments):
    """Return a command's peak memory in MB, and its seconds."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, [*COMMAND, *map(str, arguments)], os.environ), 0)
    if status:
        sys.exit("The command failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, time.perf_counter() - start


def main(n_rows):
    header, *lines = PENGUINS.read_text().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        model, csv, parquet, out = (Path(folder, name) for name in ("m.hbm", "x.csv", "x.parquet", "out.csv"))
        with csv.open("w") as file:
            file.write(header)
            for start in range(0, n_rows, len(lines)):
                file.writelines(lines[: n_rows - start])
        subprocess.run([sys.executable, "-c", TO_PARQUET, csv, parquet], check=True)
        subprocess.run(
            [*COMMAND, "fit", PENGUINS, "--target", "species", "-o", model], check=True, capture_output=True
        )
        for data in (csv, parquet):
            megabytes, seconds = measure(["predict", model, data, "--keep", "island", "-o", out])
            with out.open() as file:
                written = sum(1 for _ in file) - 1
            print(f"{data.suffix:9}{written:,} of {n_rows:,} rows, peak {megabytes:,.0f} MB, {seconds:.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
