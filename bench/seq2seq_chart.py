"""Draws error against source length for some models, from the tables that `seq2seq evaluate` prints."""

import argparse
import subprocess

import matplotlib.pyplot as plt

# Lengths at the two ends have few words, so they are pooled.
SHORTEST, LONGEST = 4, 15
COLOURS = ["#0072b2", "#d55e00"]


def errors_by_length(program: str, model: str, data: str) -> dict[int, tuple[int, int]]:
    """Edits and reference tokens for each source length."""
    command = [program, "evaluate", f"--model={model}", f"--data={data}"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return {int(row[0]): (int(row[4]), int(row[5])) for row in map(str.split, lines[2:])}


def token_error(errors: dict[int, tuple[int, int]], lengths: range) -> float:
    chosen = [errors[length] for length in lengths if length in errors]
    return 100 * sum(edits for edits, _ in chosen) / sum(tokens for _, tokens in chosen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", required=True, help="the seq2seq program")
    parser.add_argument("--data", required=True, help="the test pairs")
    parser.add_argument("--output", required=True, help="an SVG or PNG file")
    parser.add_argument(
        "--panel",
        nargs=3,
        action="append",
        required=True,
        metavar=("TITLE", "ADDITIVE", "NONE"),
        help="two model files",
    )
    arguments = parser.parse_args()

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "heed", "font.size": 10})
    count = len(arguments.panel)
    figure, panels = plt.subplots(
        1, count, figsize=(4.6 * count, 3.4), sharey=True, squeeze=False, layout="constrained"
    )
    lengths = range(SHORTEST, LONGEST + 1)
    for axes, (title, *models) in zip(panels[0], arguments.panel, strict=True):
        for model, label, colour in zip(models, ["additive attention", "fixed context"], COLOURS, strict=True):
            errors = errors_by_length(arguments.program, model, arguments.data)
            pools = [range(1 if n == SHORTEST else n, 257 if n == LONGEST else n + 1) for n in lengths]
            axes.plot(lengths, [token_error(errors, pool) for pool in pools], "o-", color=colour, label=label, ms=4)
            short, long = token_error(errors, range(1, 7)), token_error(errors, range(13, 257))
            print(f"{title}, {label}: {short:.1f}% up to 6 letters, {long:.1f}% from 13")
        axes.set(title=title, xlabel="letters in the word")
        axes.set_xticks(lengths, [f"≤{SHORTEST}", *map(str, lengths[1:-1]), f"≥{LONGEST}"])
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    panels[0][0].set(ylabel="phoneme error (%)", ylim=(0, None))
    panels[0][0].legend(frameon=False, loc="upper left")
    figure.savefig(arguments.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
