"""The encoder-decoder of heed::seq2seq in PyTorch.

speed: trains both on the same pairs, in turn and on one thread, and prints their pairs a second.
agree: loads a model that heed trained into the twin, and compares their greedy predictions and log-probabilities.

Sources are split into characters and targets into words, and the score is additive or none.
"""

import argparse
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

BATCH = 64
BOUNDARY = 0
IGNORED = -100
Pair = tuple[str, str]


@dataclass
class Sizes:
    embedding: int
    encoder: int
    decoder: int
    attention: int
    encoder_layers: int = 1
    score: str = "additive"
    dropout: float = 0.0
    rate: float = 6e-3


MODELS = {"small": Sizes(32, 64, 128, 64), "full": Sizes(64, 192, 256, 128, dropout=0.25, rate=2.5e-3)}


class Twin(nn.Module):
    def __init__(self, sizes: Sizes, source_tokens: int, target_tokens: int) -> None:
        super().__init__()
        context = 2 * sizes.encoder
        self.attends = sizes.score == "additive"
        self.source = nn.Embedding(source_tokens, sizes.embedding)
        self.target = nn.Embedding(target_tokens, sizes.embedding)
        self.encoder = nn.GRU(
            sizes.embedding, sizes.encoder, sizes.encoder_layers, batch_first=True, bidirectional=True
        )
        self.bridge = nn.Linear(context, sizes.decoder)
        self.decoder = nn.GRUCell(sizes.embedding + context, sizes.decoder)
        self.output = nn.Linear(sizes.embedding + context + sizes.decoder, target_tokens)
        self.dropout = nn.Dropout(sizes.dropout)
        if self.attends:
            self.query = nn.Linear(sizes.decoder, sizes.attention, bias=False)
            self.key = nn.Linear(context, sizes.attention, bias=False)
            self.v = nn.Parameter(torch.randn(sizes.attention) / sizes.attention**0.5)

    def forward(self, source: Tensor, fed: Tensor) -> Tensor:
        """source: batch × m, padded with BOUNDARY. fed: batch × n. Returns logits, batch × n × target tokens."""
        padding = source == BOUNDARY
        embedded = self.dropout(self.source(source))
        if padding.any():
            packed = pack_padded_sequence(embedded, (~padding).sum(1), batch_first=True, enforce_sorted=False)
            packed, last = self.encoder(packed)
            states = pad_packed_sequence(packed, batch_first=True)[0]
        else:
            states, last = self.encoder(embedded)
        states = self.dropout(states)
        context = torch.cat([last[-2], last[-1]], 1)
        state = torch.tanh(self.bridge(context))
        keys = self.key(states) if self.attends else states

        embeddings = self.dropout(self.target(fed))
        contexts, decoded = [], []
        for embedding in embeddings.unbind(1):
            if self.attends:
                scores = torch.tanh(self.query(state)[:, None] + keys) @ self.v
                weights = scores.masked_fill(padding, -torch.inf).softmax(1)
                context = torch.bmm(weights[:, None], states).squeeze(1)
            state = self.decoder(torch.cat([embedding, context], 1), state)
            contexts.append(context)
            decoded.append(state)
        return self.output(torch.cat([embeddings, torch.stack(contexts, 1), self.dropout(torch.stack(decoded, 1))], 2))


def twin_name(name: str) -> str:
    """The twin's name for a tensor of a heed model file."""
    gru = re.fullmatch(r"(encoder|decoder)(?:\.(\d+)\.(forward|backward))?\.(input|state)\.(weight|bias)", name)
    if gru is None:
        return name.removeprefix("score.").replace(".embedding", ".weight")
    module, layer, direction, product, kind = gru.groups()
    suffix = (f"_l{layer}" if layer else "") + ("_reverse" if direction == "backward" else "")
    return f"{module}.{kind}_{'ih' if product == 'input' else 'hh'}{suffix}"


def numbered(tokens: list[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens, 1)}


def padded(rows: list[list[int]], padding: int = BOUNDARY) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=padding)


def twin_speed(sizes: Sizes, pairs: list[Pair]) -> float:
    """Batches are sorted by both lengths and built before the clock starts, which both favour the twin."""
    letters = numbered(sorted({letter for source, _ in pairs for letter in source}))
    words = numbered(sorted({word for _, target in pairs for word in target.split()}))
    examples = [([letters[c] for c in source], [words[w] for w in target.split()]) for source, target in pairs]
    examples.sort(key=lambda example: (len(example[0]), len(example[1])))
    batches = [
        (
            padded([s for s, _ in b]),
            padded([[BOUNDARY, *t] for _, t in b]),
            padded([[*t, BOUNDARY] for _, t in b], IGNORED),
        )
        for b in (examples[i : i + BATCH] for i in range(0, len(examples), BATCH))
    ]
    random.Random(1).shuffle(batches)

    twin = Twin(sizes, len(letters) + 1, len(words) + 1)
    adam = torch.optim.Adam(twin.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, sizes.rate, len(batches), pct_start=0.05)
    ends = []
    for source, fed, expected in batches:
        adam.zero_grad()
        nn.functional.cross_entropy(twin(source, fed).flatten(0, 1), expected.flatten()).backward()
        nn.utils.clip_grad_norm_(twin.parameters(), 1.0)
        adam.step()
        schedule.step()
        ends.append(time.perf_counter())
    return sum(len(source) for source, _, _ in batches[1:]) / (ends[-1] - ends[0])


def heed_speed(program: Path, sizes: Sizes, pairs: list[Pair]) -> float:
    """As the program reports it: from the end of the first batch to the end of the last, saving included."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "pairs.tsv")
        data.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
        flags = {"data": data, "model": Path(folder, "model"), "source": "chars", "epochs": 1, "validation": 0}
        flags |= {"network": "recurrent", "coverage": "false", "ensemble": 1, "batch": 64}  # the twin's
        flags |= {"label_smoothing": 0, "weight_decay": 0, "averaging": 0}
        words = [f"--{name.replace('_', '-')}={value}" for name, value in (flags | asdict(sizes)).items()]
        # One short epoch may learn nothing, which is a failure to the program but not here.
        log = subprocess.run([program, "train", *words], check=False, capture_output=True, text=True).stderr
    return float(re.findall(r"(\d+) pairs/s", log)[-1])


def speed(program: Path, pairs: list[Pair], rounds: int) -> None:
    print(f"PyTorch {torch.__version__}, {len(pairs)} pairs, one thread; pairs a second in each round")
    for name, sizes in MODELS.items():
        rates = [(heed_speed(program, sizes, pairs), twin_speed(sizes, pairs)) for _ in range(rounds)]
        ratio = statistics.median(ours / theirs for ours, theirs in rates)
        print(f"{name}: heed {[round(r[0]) for r in rates]}, PyTorch {[round(r[1]) for r in rates]}, ratio {ratio:.2f}")


@torch.no_grad()
def agree(program: Path, model: Path, pairs: list[Pair]) -> bool:
    with safe_open(model, framework="pt") as file:
        metadata = file.metadata()
        names = file.keys()
        tensors = {twin_name(name): file.get_tensor(name) for name in names}
    letters, words = (numbered(metadata[f"{side}_vocabulary"].splitlines()) for side in ("source", "target"))
    embedding, encoder, decoder, attention, layers = (
        int(metadata[key]) for key in ("embedding", "encoder", "decoder", "attention", "encoder_layers")
    )
    twin = Twin(
        Sizes(embedding, encoder, decoder, attention, layers, metadata["score"]), len(letters) + 1, len(words) + 1
    )
    twin.load_state_dict(tensors)

    command = [str(program), "predict", f"--model={model}", "--best=1", "--unknown=skip"]
    sources = "".join(f"{source}\n" for source, _ in pairs)
    output = subprocess.run(command, input=sources, check=True, capture_output=True, text=True).stdout
    lines = [line.split("\t") for line in output.splitlines()]
    predicted = [[words[word] for word in line[1].split()] for line in lines]
    logits = twin(
        padded([[letters[c] for c in line[0]] for line in lines]), padded([[BOUNDARY, *p] for p in predicted])
    )
    expected = padded([[*p, BOUNDARY] for p in predicted], IGNORED)
    same = int(((logits.argmax(2) == expected) | (expected == IGNORED)).all(1).sum())
    theirs = -nn.functional.cross_entropy(logits.transpose(1, 2), expected, reduction="none").sum(1)
    gap = float((theirs - torch.tensor([float(line[2]) for line in lines])).abs().max())
    print(f"{same} of {len(pairs)} predictions are the same; log-probabilities differ by at most {gap:.1e}")
    return same == len(pairs) and gap < 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["speed", "agree"])
    parser.add_argument("--program", type=lambda name: Path(name).resolve(), required=True, help="the seq2seq program")
    parser.add_argument("--data", type=Path, required=True, help="lines of source<TAB>target")
    parser.add_argument("--model", type=Path, help="for agree")
    parser.add_argument("--pairs", type=int, default=6400, help="the size of the random sample")
    parser.add_argument("--rounds", type=int, default=3, help="for speed")
    arguments = parser.parse_args()
    if arguments.task == "agree" and arguments.model is None:
        parser.error("agree needs --model")

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    lines = arguments.data.read_text(encoding="utf-8").splitlines()
    sample = random.Random(1).sample(lines, min(arguments.pairs, len(lines)))
    pairs = [(source, target) for source, target in (line.split("\t") for line in sample)]
    if arguments.task == "speed":
        speed(arguments.program, pairs, arguments.rounds)
    elif not agree(arguments.program, arguments.model, pairs):
        sys.exit(1)


if __name__ == "__main__":
    main()
