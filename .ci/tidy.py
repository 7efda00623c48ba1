"""Usage: tidy.py BUILD_DIRECTORY FILE... Runs clang-tidy once on each file."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> None:
    build, *files = sys.argv[1:]
    # Kernels are compiled once for each instruction set. Checking the last, the widest, is enough.
    database = Path(build, "compile_commands.json")
    commands = {entry["file"]: entry for entry in json.loads(database.read_text())}
    # The benchmark and the consumer are projects of their own. Their files are compiled as an example's are.
    example = commands[str(Path("examples/with_eigen.cpp").resolve())]
    for file in (str(Path(name).resolve()) for name in files):
        command = example["command"].replace(example["file"], file) + " -march=native -DBENCH_TOOLCHAIN='\"\"'"
        commands.setdefault(file, example | {"file": file, "command": command})
    database.write_text(json.dumps(list(commands.values())))

    def check(file: str) -> bool:
        # Templates that a file does not use, which is most of Eigen, are then not parsed.
        arguments = ["--quiet", "--extra-arg=-fdelayed-template-parsing", "-p", build, file]
        result = subprocess.run(["clang-tidy", *arguments], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count() or 1))) as pool:
        sys.exit(not all(list(pool.map(check, files))))


if __name__ == "__main__":
    main()
