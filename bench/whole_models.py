"""Times whole models in heed and in inference engines, and measures what the faster forms lose."""

import argparse
import mmap
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from harness import engines, leads, native
from harness.checkpoints import (
    DINOV2,
    MINILM,
    MPNET,
    RERANKER,
    SMOLLM,
    T5,
    TEXT,
    VIT,
    HeedModel,
    cosine,
    divergence,
    folder_of,
    log_softmax,
)
from harness.measure import keep_freed_memory, resident_bytes
from harness.native import Array
from harness.tables import duration, markdown
from transformers import AutoTokenizer

Work = Callable[[], object]
Contenders = Mapping[str, Mapping[str, Work]]  # each one's methods
Row = dict[str, str]

PRECISIONS = ("heed", "heed, fast", "heed, fastest")  # in the order of heed::Precision
ROUNDING_PEER = "OpenVINO's default"
OPENVINO = {"OpenVINO": True, ROUNDING_PEER: False}  # whether it is held to float

TURN_SECONDS = 0.06
PAUSE_SECONDS = 0.04  # for the last contender's threads to stop spinning
READ_PASSES = 8
NEW_TOKENS = 35
SOURCE = (
    "translate English to German: The committee will meet again on Thursday to discuss the new budget, and its "
    "members hope that they can reach an agreement before the end of the year."
)
TARGET = (
    "Der Ausschuss wird am Donnerstag erneut zusammenkommen, um den neuen Haushalt zu besprechen, und seine "
    "Mitglieder hoffen, dass sie sich vor Ende des Jahres einigen können."
)


class Bench:
    def __init__(self, threads: int, turns: int, peers: bool) -> None:
        self.threads, self.turns, self.peers = threads, turns, peers

    def race(self, contenders: Contenders) -> dict[str, float]:
        """Each contender's best time. They take turns, and a method far behind its contender's best drops out."""
        best = {name: dict.fromkeys(methods, np.inf) for name, methods in contenders.items()}
        for turn in range(self.turns):
            for name, methods in contenders.items():
                for method, work in methods.items():
                    if turn > 1 and best[name][method] > 1.2 * min(best[name].values()):
                        continue
                    time.sleep(PAUSE_SECONDS if self.threads > 1 else 0)
                    end = time.perf_counter() + TURN_SECONDS
                    while (start := time.perf_counter()) < end:
                        work()
                        best[name][method] = min(best[name][method], time.perf_counter() - start)
        return {name: min(times.values()) for name, times in best.items() if times}

    def reads(self, size: int) -> dict[str, Work]:
        """READ_PASSES over `size` bytes, with a share for each thread."""
        pool = ThreadPoolExecutor(self.threads)
        shares = []
        for _ in range(self.threads):
            memory = mmap.mmap(-1, size // self.threads // 64 * 64, mmap.MAP_PRIVATE)
            memory.madvise(mmap.MADV_HUGEPAGE)  # as heed's weights are
            keys = np.frombuffer(memory, np.float32)
            keys[:] = 1
            shares.append(native.Call(keys=keys, values=keys[:0]))

        def read(jobs: list[native.Job]) -> object:
            return list(pool.map(lambda job: job.time(READ_PASSES), jobs))

        return {
            method: partial(read, [native.Job("limits", "read", share, *settings) for share in shares])
            for method, settings in native.READ_METHODS.items()
        }

    def note(self, kind: str, title: str, lead: float) -> None:
        if self.peers and self.threads == 1:
            leads.note(kind, title, lead)

    def row(self, title: str, heed: Work, peer: Mapping[str, Work], passes: int = 0, size: int = 0) -> Row:
        """The work reads `size` bytes of weights `passes` times."""
        times = self.race({"heed": {"": heed}, "peer": peer, "read": self.reads(size) if passes else {}})
        peer_time = times.get("peer", np.nan)
        self.note(title.split(",")[0], title, peer_time / times["heed"])
        return {
            "work": title,
            "heed": duration(times["heed"]),
            "peer": duration(peer_time) if peer else "",
            "heed's speed": f"{peer_time / times['heed']:.2f}",
            "of the read bandwidth": f"{passes / READ_PASSES * times['read'] / times['heed']:.0%}" if passes else "",
        }

    def minilm(self) -> Iterator[Row]:
        folder = folder_of(MINILM)
        ids = AutoTokenizer.from_pretrained(folder)(TEXT, verbose=False).input_ids
        models = {name: HeedModel(folder, fast, threads=self.threads) for fast, name in enumerate(PRECISIONS)}
        peers = {}
        if self.peers:
            peers["ONNX Runtime"] = dict(engines.onnx_runtime(self.threads))
            peers["PyTorch"] = {"": engines.pytorch(folder, self.threads)}
            for name, in_float in OPENVINO.items():
                peers[name] = {"any shape": engines.openvino(self.threads, None, in_float)}
        mixed = np.geomspace(8, 256, 32).astype(int).tolist()
        leads_by_row = []
        for lengths in ([16], [128], [512], mixed):
            texts = [ids[:length] for length in lengths]
            contenders: dict[str, dict[str, Work]] = {}
            for name, methods in peers.items():
                if name in OPENVINO and len(texts) == 1:
                    methods = methods | {"one shape": engines.openvino(self.threads, (1, lengths[0]), OPENVINO[name])}
                contenders[name] = {
                    f"{method}, by {size}": engines.in_padded_groups(encoder, texts, size)
                    for method, encoder in methods.items()
                    for size in ((1, 4) if len(texts) > 1 else (1,))
                }
                right = models["heed"].encode(texts[-1:])
                for work in contenders[name].values():
                    if name == ROUNDING_PEER:
                        assert cosine(np.asarray(work()).ravel(), right.ravel()) > 0.999
                    else:
                        np.testing.assert_allclose(np.asarray(work()), right, atol=1e-3)
            times = self.race({name: {"": partial(model.encode, texts)} for name, model in models.items()} | contenders)
            float_time = min((times[name] for name in peers if name != ROUNDING_PEER), default=np.nan)
            speeds = {
                "heed's speed": float_time / times["heed"],
                "fast": float_time / times["heed, fast"],
                "fastest, over that default": times.get(ROUNDING_PEER, np.nan) / times["heed, fastest"],
            }
            leads_by_row.append(speeds)
            title = f"{lengths[0]} tokens" if len(texts) == 1 else f"{len(texts)} texts of 8 to 256 tokens"
            self.note("MiniLM", title, speeds["heed's speed"])
            self.note("MiniLM with kFast", title, speeds["fast"])
            durations = {name: duration(seconds) for name, seconds in times.items()}
            yield {"MiniLM": title, **durations, **{name: f"{speed:.2f}" for name, speed in speeds.items()}}
        means = {name: f"{np.exp(np.log([row[name] for row in leads_by_row]).mean()):.2f}" for name in speeds}
        yield {"MiniLM": "geometric mean", **dict.fromkeys(times, ""), **means}

    def encoder_row(
        self, kind: str, title: str, name: str, heed: Callable[[HeedModel], Array], peers: Contenders
    ) -> Row:
        """Each peer's result must be the end of heed's."""
        models = {
            form: HeedModel(folder_of(name), fast, threads=self.threads) for fast, form in enumerate(PRECISIONS[:2])
        }
        right = heed(models["heed"]).ravel()
        for work in (work for methods in peers.values() for work in methods.values()):
            theirs = np.asarray(work()).ravel()
            np.testing.assert_allclose(theirs, right[-theirs.size :], atol=1e-2)
        times = self.race({form: {"": partial(heed, model)} for form, model in models.items()} | dict(peers))
        peer_time = min((times[peer] for peer in peers), default=np.nan)
        self.note(kind, title, peer_time / times["heed"])
        self.note(f"{kind} with kFast", title, peer_time / times["heed, fast"])
        return {
            "work": title,
            **{contender: duration(seconds) for contender, seconds in times.items()},
            "heed's speed": f"{peer_time / times['heed']:.2f}",
            "fast": f"{peer_time / times['heed, fast']:.2f}",
        }

    def vision(self) -> Iterator[Row]:
        for name, side in ((DINOV2, 224), (DINOV2, 518), (VIT, 224)):
            inputs = {"pixel_values": np.random.default_rng(1).standard_normal((1, 3, side, side), np.float32)}
            found = engines.Exported(name, False, inputs, self.threads).engines() if self.peers else {}
            peers = {peer: {way: partial(run, inputs) for way, run in ways.items()} for peer, ways in found.items()}
            heed = partial(HeedModel.encode_pixels, pixels=inputs["pixel_values"])
            title = f"{name.split('/')[1].split('-patch')[0]}, {side}²"
            yield self.encoder_row("DINOv2 and ViT", title, name, heed, peers)

    def batches(self) -> Iterator[Row]:
        for title, name, lengths in (
            ("all-mpnet-base-v2, 16 texts of 8 to 256 tokens", MPNET, np.geomspace(8, 256, 16)),
            ("reranking 50 passages of 40 to 160 tokens", RERANKER, np.linspace(40, 160, 50)),
        ):
            ids = AutoTokenizer.from_pretrained(folder_of(name))(TEXT, verbose=False).input_ids[1:]
            texts, classifies = [ids[: int(length)] for length in lengths], name == RERANKER
            example = engines.bert_inputs(np.array([ids[:9]] * 2), np.tri(2, 9, 7, np.int64), classifies)
            found = engines.Exported(name, classifies, example, self.threads).engines() if self.peers else {}
            peers = {
                peer: {
                    f"{way}, by {size}": engines.in_padded_groups(engines.on_texts(run, classifies), texts, size)
                    for way, run in ways.items()
                    for size in (1, 4)
                }
                for peer, ways in found.items()
            }
            heed = partial(HeedModel.encode, texts=texts, classifies=classifies)
            yield self.encoder_row("batches of texts", title, name, heed, peers)

    def t5(self) -> Iterator[Row]:
        folder = folder_of(T5)
        tokeniser = AutoTokenizer.from_pretrained(folder)
        source, short = tokeniser(SOURCE).input_ids, tokeniser("translate English to German: Good morning").input_ids
        for kind, int8 in (("float32", False), ("int8", True)):
            heed = HeedModel(folder, int8, int8, self.threads)
            peers = {kind: engines.CTranslate2(folder, kind, self.threads)} if self.peers else {}
            if peers and not int8:
                np.testing.assert_array_equal(peers[kind].generate(source, 20, 1), heed.generate(source, 20))
            yield self.row(
                f"t5-small, 4 beams, {kind}",
                partial(heed.generate, source, NEW_TOKENS, 4),
                {method: partial(peer.generate, source, NEW_TOKENS, 4) for method, peer in peers.items()},
            )
            # A step reads 6 of a decoder block's 8 square matrices, its feed-forward network and the output layer.
            width, hidden, layers = (heed.config[name] for name in ("d_model", "d_ff", "num_layers"))
            weights = width * (layers * (6 * width + 2 * hidden) + heed.config["vocab_size"])
            yield self.row(
                f"t5-small, greedy, {kind}",
                partial(heed.generate, short, NEW_TOKENS),
                {method: partial(peer.generate, short, NEW_TOKENS, 1) for method, peer in peers.items()},
                NEW_TOKENS,
                weights * (1 if int8 else 4),
            )

    def smollm(self) -> Iterator[Row]:
        folder = folder_of(SMOLLM)
        prompt = AutoTokenizer.from_pretrained(folder)(TEXT).input_ids[:512]
        for kinds, forms in ((("F16", "BF16"), ("16 bits", "16 bits, fast")), (("Q8_0",), ("int8, fast",))):
            peers = {
                f"{kind}, {flash}": engines.LlamaCpp(folder, kind, flash, self.threads)
                for kind in (kinds if self.peers else ())
                for flash in (False, True)
            }
            for form in forms:
                heed = HeedModel(folder, "fast" in form, "int8" in form, self.threads)
                for peer in peers.values():
                    assert divergence(heed.logits(prompt[:20], every=False), peer.feed(prompt[:20])[None]) < 0.1
                yield self.row(
                    f"SmolLM2, prompt, {form}",
                    partial(heed.logits, prompt, every=False),
                    {method: partial(peer.feed, prompt) for method, peer in peers.items()},
                )
                yield self.row(
                    f"SmolLM2, greedy, {form}",
                    partial(heed.generate, prompt[:1], NEW_TOKENS),
                    {method: partial(peer.generate, prompt[:1], NEW_TOKENS) for method, peer in peers.items()},
                    NEW_TOKENS,
                    heed.bytes(),
                )

    def loss(self) -> Iterator[Row]:
        """Against heed in full precision, which check_transformers.py holds to transformers."""
        forms = {"fast": (1, False), "fastest": (2, False), "int8": (False, True), "int8, fast": (True, True)}

        def losses(name: str, loss_of: Callable[[HeedModel], float]) -> Row:
            return {form: f"{loss_of(HeedModel(folder_of(name), *flags)):.1e}" for form, flags in forms.items()}

        texts = AutoTokenizer.from_pretrained(folder_of(MINILM))(list(filter(None, TEXT.splitlines()))).input_ids
        full = HeedModel(folder_of(MINILM))

        def distance(model: HeedModel) -> float:
            return max(1 - cosine(full.encode([text]).mean(0), model.encode([text]).mean(0)) for text in texts)

        yield {"loss": "MiniLM: 1 − cosine, at most", **losses(MINILM, distance), "peer's int8": ""}

        source, target = AutoTokenizer.from_pretrained(folder_of(T5))([SOURCE, TARGET]).input_ids

        def scores(model: HeedModel) -> Array:
            return log_softmax(model.logits([0, *target[:-1]], source))[np.arange(len(target)), target]

        right = scores(HeedModel(folder_of(T5)))
        theirs = engines.CTranslate2(folder_of(T5), "int8", 1).log_probabilities(source, target)
        yield {
            "loss": "t5-small: mean error of a token's log-probability",
            **losses(T5, lambda model: float(np.abs(scores(model) - right).mean())),
            "peer's int8": f"{np.abs(theirs - right).mean():.1e}",
        }

        ids = AutoTokenizer.from_pretrained(folder_of(SMOLLM))(TEXT).input_ids[:256]
        right = HeedModel(folder_of(SMOLLM)).logits(ids)
        peer = engines.LlamaCpp(folder_of(SMOLLM), "Q8_0", True, 1)
        theirs = np.stack([peer.feed([token], anew=i == 0).copy() for i, token in enumerate(ids)])
        yield {
            "loss": "SmolLM2: mean KL divergence",
            **losses(SMOLLM, lambda model: divergence(right, model.logits(ids))),
            "peer's int8": f"{divergence(right, theirs):.1e}",
        }

    def memory(self) -> Iterator[Row]:
        models = []  # kept, so that none gets another's memory
        for name in (MINILM, MPNET, T5, SMOLLM, DINOV2, VIT):
            folder = folder_of(name)
            row = {"memory": name, "file": f"{(folder / 'model.safetensors').stat().st_size / 1e6:.0f} MB"}
            for form, flags in {"stored": (False, False), "fast": (True, False), "int8": (True, True)}.items():
                before = resident_bytes("VmRSS")
                models.append(HeedModel(folder, *flags))
                row[form] = f"{(resident_bytes('VmRSS') - before) / 1e6:.0f} MB"
            yield row


def main() -> None:
    tables = ["memory", "loss", "minilm", "batches", "vision", "t5", "smollm"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=tables, help="all, if none is named")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="time heed without its peers")
    arguments = parser.parse_args()
    os.environ["KMP_BLOCKTIME"] = "10"  # milliseconds for which OpenMP's threads spin
    keep_freed_memory()
    bench = Bench(arguments.threads, arguments.turns, not arguments.alone)
    # Memory comes first, as a model could otherwise reuse what earlier work has freed.
    for table in sorted(arguments.tables or tables, key=tables.index):
        print(markdown(list(getattr(bench, table)())), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
