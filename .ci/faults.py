"""Usage: faults.py [DIRECTORY]

Checks that each fault still has its place in the source. With a directory, it then copies the library there, plants one
fault at a time, and fails if the tests miss one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The programs that must catch a fault, by its folder of src/.
CORE_TESTS = [
    f"test_{name}" for name in ("vectors", "api", "memory", "threads", "match", "sparse", "attention", "cache")
]
TESTS = {
    "nn": ["test_parts", "test_nn", "test_training"],
    "search": ["test_transformer"],
    "transformer": ["test_transformer"],
    "seq2seq": ["test_seq2seq"],
}

# What goes wrong, the file in src/, the right text, the wrong text.
FAULTS = [
    ("a window one too wide", "attention/heads.cpp", "clamped_sum(offset, -left)", "clamped_sum(offset - 1, -left)"),
    ("the wrong key head", "attention/heads.cpp", "index / problem.group", "index % problem.kv_heads"),
    ("at_end counts padded queries", "attention/heads.cpp", "- sequence.queries.size()", "- sequence.rows.size()"),
    ("dropout ignores the head", "attention/heads.cpp", ">> 32, sequence, head}", ">> 32, sequence}"),
    ("global keys break causality", "attention/heads.cpp", "options.causal ? highest : kFar", "kFar"),
    ("a merge forgets to rescale", "attention/merge.cpp", "sum * std::exp(maximum - top)", "sum"),
    ("every part has the sink", "attention/dense/forward.cpp", "if (part > 0) head.sink = -HUGE_VAL;", ""),
    (
        "parts merge overflowed maxima",
        "attention/dense/forward.cpp",
        "resolve(plan, at.entry.shape, {&query, 1}, scratch);",
        "",
    ),
    ("padded queries stay unwritten", "attention/forward.cpp", "fill_zero(padding(outputs.output));", ""),
    ("the formula's range is one short", "attention/vectors.cpp", "keys.shape[2] > 50", "keys.shape[2] >= 50"),
    ("a tiny call overlooks an overlap", "attention/dense/tiny_call.cpp", "!lie_apart(output, q, bytes)", "false"),
    ("backward repeats a round", "attention/backward/tasks.cpp", "piece ^ round", "piece"),
    ("backward loses its copies", "attention/backward/tasks.cpp", "bundle.add_up_copies();", ""),
    (
        "backward trusts any saved state",
        "attention/backward/differentiate.cpp",
        "sequence) ? 16",
        "sequence) ? 1e300",
    ),
    ("a share takes all the weight", "attention/backward/shares.cpp", "fraction > 1 ? 1 : fraction", "1"),
    (
        "backward overlooks large inputs",
        "attention/backward/differentiate.cpp",
        "!inputs_are_moderate(problem, workers)",
        "false",
    ),
    ("adjacent blocks count as shared", "base/overlap.cpp", "first.size() <= gap", "first.size() < gap"),
    ("extreme options take the fast path", "attention/problem.cpp", "is_far_out(scale) || ", ""),
    ("the exact fallback drops ALiBi", "attention/score_terms.hpp", "offset, head.slope)", "offset, 0)"),
    ("a dropped rescale", "kernels/attention/dense/tiles.cpp", "block.tiles > 0, keep", "block.tiles > 0"),
    ("overflowed scores go unnoticed", "kernels/attention/dense/tiles.cpp", "squares += raw.squares;", ""),
    ("a cleared value hides its NaN", "kernels/attention/score_tile.cpp", "score, splat(kNaN<T>)", "score, score"),
    ("settled sums are lost", "kernels/attention/dense/decode.cpp", "has_settled = true;", ""),
    ("stacked heads share a mask", "kernels/attention/visibility.cpp", "(head.mask.block", "(block.head().mask.block"),
    (
        "integers take any scores",
        "kernels/attention/dense/fast_tiles.cpp",
        "kLargestScoreBound = 28",
        "kLargestScoreBound = 1e9",
    ),
    ("integers take any values", "kernels/attention/dense/fast_tiles.cpp", "IfHidden = 2", "IfHidden = 1e9"),
    ("the shift never rises", "kernels/attention/dense/matrix_tiles.cpp", "k > 0 && visit.has_risen", "k < 0"),
    ("one slice takes any scores", "kernels/attention/dense/matrix_tiles.cpp", "{{3, 1000}", "{{3e9, 1000}"),
    ("tiny rows suit the unit", "kernels/matrix_unit/slices.hpp", "kLeastSuited = 0x1p-40F", "kLeastSuited = 0"),
    ("a grid forgets its shift", "attention/sparse/sparsity.cpp", "smaller(shift, size)", "0 * shift"),
    ("an edge bias counts the gaps", "kernels/attention/sparse/pattern.cpp", "counts_gaps || index >= 0", "true"),
    ("a long row's sum drifts", "kernels/attention/sparse/edges.cpp", "lost = corrected - (sum - before);", ""),
    ("the later of equal keys wins", "kernels/attention/sparse/best_keys.cpp", "a.key < b.key", "a.key > b.key"),
    (
        "top keys overlook an overflow",
        "kernels/attention/sparse/top_keys.cpp",
        "doubts.add(head, first + r)",
        "(void)doubts",
    ),
    ("the stencil lets a hidden NaN in", "kernels/attention/sparse/stencil.cpp", "attempt < 2", "attempt < 1"),
    ("a column's sum is not rescaled", "kernels/matching/match_tiles.cpp", "own.recent_sum *= keep;", ""),
    ("a column's prior is ignored", "kernels/matching/match_tiles.cpp", "(penalty + own->penalty)", "penalty"),
    ("a hub is left out", "attention/sparse/plan.cpp", "Range{hub, rows.end}", "Range{hub, hub}"),
    ("a copy writes into a shared page", "cache/page_list.cpp", "(owns_tail_ || PagePool::is_sole(page))", "true"),
    ("a gate changes places", "nn/packed_linear.cpp", "* 2 + row / outputs_", "* 2 + 1 - row / outputs_"),
    ("a worker keeps other rows", "nn/multiply.cpp", "held_by(worker) == rows.begin", "held_by(worker) >= 0"),
    ("a norm's gradient drops rows", "nn/norm.cpp", "i < shares.rows", "i < smaller(shares.rows, 1)"),
    ("no input stands out", "nn/balance.cpp", "kStandsOut = 2", "kStandsOut = 1e30F"),
    ("even weights shrink too far", "nn/balance.cpp", "std::min(peak, ", "std::max(peak, "),
    ("a rotation is not undone", "nn/rotate.cpp", "inverse ? -1 : 1", "1"),
    ("gradients are not clipped", "nn/adamw.cpp", "largest / norm;", "1;"),
    ("AdamW's mean stays biased", "nn/adamw.cpp", " / (1 - std::pow(o.beta1, taken))", ""),
    ("ignored labels count", "nn/loss.cpp", "labels.data(), counted", "labels.data(), rows"),
    ("a part of the tokens is lost", "nn/trainable_linear.cpp", "Index part = 1;", "Index part = 2;"),
    ("each block of rows drops the same", "nn/dropout.cpp", "rows.begin, rate", "0, rate"),
    ("a layer forgets cached positions", "nn/attention_sublayer.cpp", "caches_[i]->size()", "0"),
    ("a sequence forgets its positions", "transformer/text_inputs.cpp", "held + j", "j"),
    ("token types are ignored", "transformer/text_inputs.cpp", "types == nullptr ? 0 : (*types)[j]", "0"),
    ("later keys share buckets", "transformer/relative_positions.cpp", "causal ? 0 : buckets", "0"),
    ("a gate is loaded twice", "transformer/loading.cpp", "push_back(part(names.up", "push_back(part(names.gate"),
    ("positions are stretched as by Pillow", "transformer/image_inputs.cpp", "-0.75", "-0.5"),
    ("a head is shown with the first keys", "transformer/inspection.cpp", "head / (shape.heads / shape.kv_heads)", "0"),
    ("logits stay in the wrong row", "search/decoder_paths.cpp", "i >= 0 && places[i] != i", "false"),
    ("all members share a seed", "seq2seq/learner.cpp", " + static_cast<std::uint64_t>(member)", ""),
    ("a resumed training starts again", "seq2seq/checkpoint.cpp", 'file.integer("step")', "0"),
    ("any model may replace one", "seq2seq/model_place.cpp", "kMostLoss = 0.1", "kMostLoss = 1"),
    ("a header's order is ignored", "seq2seq/reading/columns.cpp", "named ? *named : columns_by", "columns_by"),
    ("a substitution is free", "seq2seq/evaluation.cpp", "token == b[j] ? 0 : 1", "0"),
    ("directions are not averaged", "seq2seq/ensemble.cpp", "+ scores[s][i]) / 2", "+ scores[s][i])"),
]


def passes(build: Path, test: str, target: str = "baseline") -> bool:
    subprocess.run(["cmake", "--build", build, "--target", test], check=True, stdout=subprocess.DEVNULL)
    command: list[Path | str] = [build / "tests" / test, "--abort-after=1"]
    return subprocess.run(command, capture_output=True, env=os.environ | {"HEED_ISA": target}).returncode == 0


def check_places() -> None:
    lost = [(name, right) for _, name, right, _ in FAULTS if (ROOT / "src" / name).read_text().count(right) != 1]
    if lost:
        sys.exit("\n".join(f"src/{name} does not hold `{right}` exactly once." for name, right in lost))


def plant_all(copy: Path) -> None:
    for folder in ("cmake", "include", "src", "tests"):
        shutil.copytree(ROOT / folder, copy / folder, dirs_exist_ok=True, copy_function=shutil.copy)
    shutil.copy(ROOT / "CMakeLists.txt", copy)
    build = copy / "build"
    off = [f"-DHEED_{name}=OFF" for name in ("UNITY_BUILD", "BUILD_EXAMPLES", "INSTALL")]
    subprocess.run(
        ["cmake", "-S", copy, "-B", build, "-DHEED_TARGETS=baseline", *off], check=True, stdout=subprocess.DEVNULL
    )
    if not all(passes(build, test) for tests in (CORE_TESTS, *TESTS.values()) for test in tests):
        sys.exit("The tests fail with no fault planted.")

    missed = 0
    for fault, name, right, wrong in FAULTS:
        file = copy / "src" / name
        text = file.read_text()
        file.write_text(text.replace(right, wrong))
        tests, target = TESTS.get(Path(name).parts[0], CORE_TESTS), "baseline"
        if "matrix_" in name:
            tests, target = ["test_attention"], "amx_plain"
        catcher = next((test for test in tests if not passes(build, test, target)), None)
        file.write_text(text)
        print(f"{fault}: {f'caught by {catcher}' if catcher else 'MISSED'}", flush=True)
        missed += catcher is None
    sys.exit(missed > 0)


if __name__ == "__main__":
    check_places()
    if len(sys.argv) > 1:
        plant_all(Path(sys.argv[1]))
