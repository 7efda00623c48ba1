"""Usage: tidy.py BUILD_DIRECTORY FILE... Runs clang-tidy on each file, as part of its target."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> None:
    build, *names = sys.argv[1:]
    # Kernels are compiled once for each instruction set. Checking the last, the widest, is enough.
    database = Path(build, "compile_commands.json")
    commands = {entry["file"]: entry for entry in json.loads(database.read_text())}
    # The benchmark, the consumer and CMake's probe are projects of their own. They are compiled as an example is.
    example = commands[str(Path("examples/with_eigen.cpp").resolve())]
    flags = f" -march=native -DBENCH_TOOLCHAIN='\"\"' -I{Path('src').resolve()} -I{Path(build, 'generated').resolve()}"
    outside = example | {"command": example["command"] + flags}

    # Most of the time goes into walking headers, so the files of one target are joined.
    groups: dict[str, list[str]] = defaultdict(list)
    for file in (str(Path(name).resolve()) for name in names):
        target = re.search(r"(\w+)\.dir/", commands[file]["command"]) if file in commands else None
        groups[target[1] if target else Path(file).stem].append(file)
    joined = []
    for name, files in groups.items():
        unit = Path(build, f"{name}.cpp").resolve()
        unit.write_text("".join(f'#include "{file}"\n' for file in files))
        entry = commands.get(files[0], outside)
        joined.append(entry | {"file": str(unit), "command": entry["command"].replace(entry["file"], str(unit))})
    Path(build, "joined").mkdir(exist_ok=True)
    Path(build, "joined", database.name).write_text(json.dumps(joined))

    def check(file: str) -> bool:
        # Templates that a file does not use, which is most of Eigen, are then not parsed.
        arguments = ["--quiet", "--extra-arg=-fdelayed-template-parsing", "-p", f"{build}/joined", file]
        result = subprocess.run(["clang-tidy", *arguments], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count() or 1))) as pool:
        sys.exit(not all(list(pool.map(check, [entry["file"] for entry in joined]))))


if __name__ == "__main__":
    main()
