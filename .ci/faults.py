"""Usage: faults.py DIRECTORY. Plants one fault at a time in a copy of the library, and fails if the tests miss one."""

import shutil
import subprocess
import sys
from pathlib import Path

TESTS = ["test_api", "test_vectors", "test_kernels", "test_memory", "test_threads"]

# What goes wrong, the file in src/, the right text, the wrong text.
FAULTS = [
    ("a window one too wide", "head.cpp", "clamped_sum(offset, -left)", "clamped_sum(offset - 1, -left)"),
    ("the wrong key head", "head.cpp", "index / (problem.heads / problem.kv_heads)", "index % problem.kv_heads"),
    ("at_end counts padded queries", "head.cpp", "- sequence.queries.size()", "- sequence.rows.size()"),
    ("dropout ignores the head", "head.cpp", "head.sequence, head.index}", "head.sequence}"),
    ("a merge forgets to rescale", "merge.cpp", "total.sum * std::exp(total.maximum - maximum)", "total.sum"),
    (
        "no share has the sink",
        "decode.cpp",
        "if (share == 0) task.keys.begin = 0;",
        "if (share == 0) task.keys.begin = 1;",
    ),
    ("shares merge overflowed maxima", "decode.cpp", "careful_forward(to, i);", "{}"),
    ("padded queries stay unwritten", "forward.cpp", "fill_zero(padding(outputs.output));", ""),
    ("the formula's range is one short", "forward.cpp", "problem.most_keys <= 50", "problem.most_keys < 50"),
    ("backward repeats a round", "backward.cpp", "(index + round) % pieces", "index % pieces"),
    ("backward trusts any saved state", "backward.cpp", "kLargeScore = 16", "kLargeScore = 1e300"),
    (
        "the cache drops a token early",
        "cache_store.cpp",
        "size_ - *shape_.window) : 0",
        "size_ - *shape_.window + 1) : 0",
    ),
    ("adjacent blocks count as shared", "overlap.cpp", "first.size() <= gap", "first.size() < gap"),
    ("extreme options take the fast path", "problem.cpp", "is_extreme(scale) || ", ""),
    ("the careful routine drops ALiBi", "score_terms.cpp", "bias - head.slope *", "bias - 0 *"),
    ("a dropped rescale", "kernels/tiles.cpp", "block.tiles > 0, keep", "block.tiles > 0"),
    ("overflowed scores go unnoticed", "kernels/tiles.cpp", "trouble += raw.squares", "trouble += 0"),
    ("settled sums are lost", "kernels/decode.cpp", "has_settled = true;", ""),
    (
        "decoding heads share one mask",
        "kernels/decode.cpp",
        "problem_.mask.strides[1] == 0 ? 1 : task_.heads.size()",
        "1",
    ),
    ("backward overlooks wild keys", "kernels/backward.cpp", "if (all_keys_are_tame_) return", "if (true) return"),
]


def passes(build: Path, test: str) -> bool:
    subprocess.run(["cmake", "--build", build, "--target", test], check=True, stdout=subprocess.DEVNULL)
    return subprocess.run([build / "tests" / test, "--abort-after=1"], capture_output=True).returncode == 0


def main() -> None:
    copy, root = Path(sys.argv[1]), Path(__file__).resolve().parent.parent
    for folder in ("cmake", "include", "src", "tests"):
        shutil.copytree(root / folder, copy / folder, dirs_exist_ok=True, copy_function=shutil.copy)
    shutil.copy(root / "CMakeLists.txt", copy)
    build = copy / "build"
    off = [f"-DHEED_{name}=OFF" for name in ("TARGET_IS_X86_64", "BUILD_EXAMPLES", "BUILD_SEQ2SEQ", "INSTALL")]
    subprocess.run(["cmake", "-S", copy, "-B", build, *off], check=True, stdout=subprocess.DEVNULL)
    if not all(passes(build, test) for test in TESTS):
        sys.exit("The tests fail with no fault planted.")

    missed = 0
    for fault, name, right, wrong in FAULTS:
        file = copy / "src" / name
        text = file.read_text()
        if text.count(right) != 1:
            sys.exit(f"src/{name} no longer holds `{right}` exactly once.")
        file.write_text(text.replace(right, wrong))
        catcher = next((test for test in TESTS if not passes(build, test)), None)
        file.write_text(text)
        print(f"{fault}: {f'caught by {catcher}' if catcher else 'MISSED'}", flush=True)
        missed += catcher is None
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
