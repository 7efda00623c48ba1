"""Holds the tokenisers, heed::transformer and its three programs to transformers, on public checkpoints."""

import argparse
import json
import random
import subprocess
from pathlib import Path

import numpy as np
import torch
from harness.checkpoints import MINILM, SMOLLM, T5, TEXT, HeedModel, cosine, divergence, folder_of
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

# For each encoder: whether its embeddings have length 1, and its limit.
ENCODERS = {
    MINILM: (True, 256),
    "intfloat/e5-small-v2": (True, 512),
    "google-bert/bert-base-uncased": (False, 512),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (False, 128),
}
TRANSLATORS = [T5, "google/flan-t5-small"]

LINES = [
    "The quick brown fox doesn't jump; it's 3.14159 o'clock, and we've paid $1,234.50!",
    "Café, cafe\u0301, naïve, Ångström, İstanbul, STRAẞE, ΟΔΟΣ, Привет, ǅ, ﬁne, ½, x², Ｆｕｌｌ™",
    "東京は日本の首都です。ｶﾞｷﾞ 한국어 \u1112\u1161\u11ab नमस्ते مرحبا שלום ไทย 𠀀",
    "I ❤\ufe0f C++ 👨\u200d👩\u200d👧 🇩🇪 👍🏽 — “quoted” … #1",
    "  runs   of\tspaces\u00a0and\u3000digits  12   345 6789012 1000000000 ....... -----  ",
    "[CLS] a [MASK]b </s> <extra_id_0>c <pad><|im_start|>user <|im_end|><mask> <unk>",
    "zero\u200bwidth soft\u00adhyphen \x07bell \ufffd \ue000 " + "a" * 150,
    "",
]
SOURCES = [
    "translate English to German: The house is wonderful, but I can't afford it.",
    "translate English to French: She bought 12 apples at the café on Tuesday. Did you see her?",
    "translate English to Romanian: Good morning!",
    "summarize: " + TEXT.split("\n")[0],
]


class Checker:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.failures = 0

    def report(self, what: str, passed: bool, detail: object = "") -> None:
        print("ok    " if passed else "FAILED", what, detail, flush=True)
        self.failures += not passed

    def same(self, what: str, ours: object, theirs: object) -> None:
        self.report(what, ours == theirs, "" if ours == theirs else f"\n{ours!r}\n{theirs!r}")

    def run(self, program: str, folder: Path, *flags: object, lines: list[str] | None = None) -> str:
        command = [str(part) for part in (self.build / "examples" / program, "--model", folder, *flags)]
        text = "".join(line + "\n" for line in lines or [])
        return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout.decode()

    def token_ids(self, name: str) -> None:
        """The lines, and random mixtures of their parts."""
        draw = random.Random(1)
        letters = "".join(LINES) + "\n\r\n  "
        starts = range(len(letters))
        mixtures = ["".join(letters[i : i + draw.randint(1, 12)] for i in draw.sample(starts, 6)) for _ in range(2000)]
        texts = [*LINES, TEXT, *mixtures]
        data = b"".join(text.encode() + b"\xff" for text in texts)
        output = subprocess.check_output([self.build / "tests/token_ids", folder_of(name)], input=data)
        ours = [list(map(int, line.split())) for line in output.splitlines()]
        theirs = AutoTokenizer.from_pretrained(folder_of(name))(texts, verbose=False).input_ids
        wrong = [text for text, a, b in zip(texts, ours, theirs, strict=True) if a != b]
        self.report(f"{name}: token ids", not wrong, f"{len(wrong)} of {len(texts)} differ {ascii(wrong[:3])}")

    def embeddings(self, name: str) -> None:
        folder, (unit, limit) = folder_of(name), ENCODERS[name]
        tokeniser, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
        model.double()  # in float, its own rounding reaches 8e-6 on embeddings that are not normalised
        lines = [*LINES, TEXT.replace("\n", " ")]
        inputs = [tokeniser(line.strip(), truncation=True, max_length=limit, return_tensors="pt") for line in lines]
        right = np.stack([model(**one)[0][0].mean(0).numpy() for one in inputs])
        right /= np.linalg.norm(right, axis=1, keepdims=True) if unit else 1
        full, fast = (
            np.array(
                [json.loads(line) for line in self.run("embed", folder, "--precision", how, lines=lines).splitlines()]
            )
            for how in ("full", "fast")
        )
        error, least = np.abs(full - right).max(), min(map(cosine, fast, right))
        self.report(f"{name}: embeddings", error < 1e-5, f"largest error {error:.1e}")
        self.report(f"{name}: fast embeddings", least > 0.99999, f"1 - cosine at most {1 - least:.1e}")

    def divergences(self, name: str, right: np.ndarray, ids: list[int], source: list[int]) -> None:
        for fast, limit in ((False, 1e-7), (True, 1e-4)):
            loss = divergence(right, HeedModel(folder_of(name), fast).logits(ids, source))
            self.report(f"{name}: {'fast ' * fast}logits", loss < limit, f"mean KL divergence {loss:.1e}")

    def translations(self, name: str) -> None:
        folder = folder_of(name)
        tokeniser, model = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)
        batch = tokeniser(SOURCES, padding=True, return_tensors="pt")
        for beam, penalty in ((1, 1.0), (4, 1.0), (3, 2.0), (2, 0.0)):
            texts = model.generate(**batch, num_beams=beam, length_penalty=penalty, max_new_tokens=40)
            ours = self.run(
                "translate", folder, "--beam", beam, "--length-penalty", penalty, "--tokens", 40, lines=SOURCES
            )
            theirs = tokeniser.batch_decode(texts, skip_special_tokens=True)
            self.same(f"{name}: {beam} beams, length penalty {penalty}", ours.splitlines(), theirs)
        text = tokeniser(TEXT, verbose=False).input_ids
        source, ids = text[:200], [0, *text[:150]]  # both reach past the last bucket
        right = model(torch.tensor([source]), decoder_input_ids=torch.tensor([ids])).logits[0].numpy()
        self.divergences(name, right, ids, source)

    def continuations(self, name: str) -> None:
        folder = folder_of(name)
        tokeniser = AutoTokenizer.from_pretrained(folder)
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        cases = (("The capital of France is", False, 1), ("Write 你好 and 😀.", True, 1), ("Name a colour.", True, 3))
        for prompt, chat, beam in cases:
            turns = [{"role": "user", "content": prompt}]
            text = tokeniser.apply_chat_template(turns, tokenize=False, add_generation_prompt=True) if chat else prompt
            batch = tokeniser(text, return_tensors="pt")
            new = model.generate(**batch, num_beams=beam, max_new_tokens=24)[0, batch.input_ids.shape[1] :]
            ours = self.run("generate", folder, "--prompt", prompt, "--tokens", 24, "--beam", beam, *["--chat"] * chat)
            self.same(f"{name}: {prompt!r}, {beam} beams", ours, tokeniser.decode(new, skip_special_tokens=True) + "\n")
        ids = tokeniser(TEXT).input_ids[:512]
        self.divergences(name, model(torch.tensor([ids])).logits[0].numpy(), ids, [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder with embed, translate, generate and token_ids")
    checker = Checker(parser.parse_args().build)
    torch.set_grad_enabled(False)
    for name in (*ENCODERS, "google-bert/bert-base-cased", *TRANSLATORS, SMOLLM):
        checker.token_ids(name)
    for name in ENCODERS:
        checker.embeddings(name)
    for name in TRANSLATORS:
        checker.translations(name)
    checker.continuations(SMOLLM)
    if checker.failures:
        raise SystemExit(f"{checker.failures} checks failed")


if __name__ == "__main__":
    main()
