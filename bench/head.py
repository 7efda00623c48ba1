"""Draws one head of distilgpt2 with the example program `attend`, from the head's real queries and keys."""

import argparse
import json
import subprocess
from pathlib import Path

import torch
from harness import docs
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
# An induction head: at a repeated word, it looks at what followed that word the first time.
LAYER, HEAD = 3, 10
TEXT = "Red boats lean on grey mud. Red boats lean on grey mud."


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run head", description=__doc__)
    parser.add_argument("attend", type=Path, help="the built program")
    parser.add_argument("--svg", type=Path, default=docs.DOCS / "distilgpt2_head.svg")
    arguments = parser.parse_args()

    torch.set_grad_enabled(False)
    model = AutoModelForCausalLM.from_pretrained(MODEL, attn_implementation="eager").eval()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = tokenizer(TEXT, return_tensors="pt").input_ids
    run = model(tokens, output_hidden_states=True, output_attentions=True)
    block = model.transformer.h[LAYER]
    projected = block.attn.c_attn(block.ln_1(run.hidden_states[LAYER][0]))
    queries, keys, values = projected.unflatten(1, (3, model.config.n_head, -1))[:, :, HEAD].unbind(1)

    labels = [tokenizer.decode(token).strip() for token in tokens[0]]
    problem = {"queries": queries.tolist(), "keys": keys.tolist(), "values": values.tolist(), "labels": labels}
    title = f"distilgpt2, layer {LAYER}, head {HEAD}"
    command = [arguments.attend.resolve(), "--causal", "--weights", "--svg", arguments.svg, "--title", title]
    printed = subprocess.run(command, input=json.dumps(problem), stdout=subprocess.PIPE, text=True, check=True).stdout
    difference = (torch.tensor(json.loads(printed)["weights"]) - run.attentions[LAYER][0, HEAD]).abs().max()
    print(f"Drew {arguments.svg}. Its weights differ from the model's own by {difference:.1e}.")
    if not difference <= 1e-5:
        raise SystemExit("that is more than rounding")


if __name__ == "__main__":
    main()
