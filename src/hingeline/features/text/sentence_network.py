"""Running a sentence encoder: a transformers network, then the steps that its `modules.json` lists."""

import json
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from hingeline.base.threads import team
from hingeline.data.devices import torch_device
from hingeline.features.job import Job
from hingeline.features.network_files import NetworkFiles
from hingeline.features.networks import torch, torch_settings, uses_bfloat16
from hingeline.features.pretrained import fingerprint, load_network, loading, transformers

_KIND = "a sentence encoder"
_BATCH_TOKENS, _DEVICE_BATCH_TOKENS = 512, 32_768  # on a CPU, a layer's values then stay in the cache
_SORTED_TEXTS = 1 << 14  # at once, as their tokens are held as Python lists
_PROBE = "Héllo, WORLD! It's 3 o'clock: 你好"  # shows what the tokeniser does, however it is configured
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid")

# Each takes states (texts, tokens, features) and a mask (texts, tokens, 1). Padding is on the right.
_POOLINGS: dict[str, Callable[[Any, Any], Any]] = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.masked_fill(mask == 0, -torch.inf).amax(dim=1),
    "mean": lambda states, mask: (states * mask).sum(dim=1) / mask.sum(dim=1),
    "mean_sqrt_len_tokens": lambda states, mask: (states * mask).sum(dim=1) / mask.sum(dim=1).sqrt(),
    "weightedmean": lambda states, mask: _POOLINGS["mean"](states, mask.cumsum(dim=1) * mask),
    "lasttoken": lambda states, mask: states[torch.arange(len(states)), mask.sum(dim=(1, 2)).long() - 1],
}
# What older configurations call the others.
_OLDER_NAMES = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "weightedmean": "weightedmean_tokens",
}


class SentenceNetwork:
    """A network with no `modules.json`, such as plain BERT, gives the mean of its tokens' states."""

    def __init__(self, files: NetworkFiles) -> None:
        self._folder = files.folder
        network, absent, _ = load_network(files, _KIND)
        if network._supports_sdpa:  # long texts repay fused attention
            network.set_attn_implementation("sdpa")
        self._parts = torch.nn.ModuleDict({"network": network, "head": torch.nn.Sequential()})
        self._poolings, self._prompt, self._normalises = ["mean"], "", False
        with loading(files, _KIND):
            self._tokeniser = transformers.AutoTokenizer.from_pretrained(
                files.folder, trust_remote_code=False
            )
            own = self._json("sentence_bert_config.json") or {}
            self._lowers = bool(own.get("do_lower_case"))
            positions = getattr(network.config, "max_position_embeddings", None) or np.inf
            self._most_tokens = own.get("max_seq_length") or min(self._tokeniser.model_max_length, positions)
            shared = self._json("config_sentence_transformers.json") or {}
            self._prompt = (shared.get("prompts") or {}).get(shared.get("default_prompt_name")) or ""
            for module in self._json("modules.json") or ():
                self._add_module(module["type"].rpartition(".")[2], module["path"])
            probed = self._tokens([_PROBE])
            self.n_features = self._batch_vectors(probed, torch.device("cpu")).shape[1]
        activations = [type(layer).__name__ for layer in self._parts["head"]]
        preparation = probed, self._most_tokens, self._poolings, activations, self._normalises
        self.fingerprint = fingerprint(self._parts, {f"network.{name}" for name in absent}, preparation)

    def _file(self, name: str) -> Path | None:
        return path if (path := self._folder / name).is_file() else None

    def _json(self, name: str) -> Any:
        return (path := self._file(name)) and json.loads(path.read_bytes())

    def _add_module(self, kind: str, folder: str) -> None:
        if kind == "Pooling":
            config = self._json(f"{folder}/config.json")
            flagged = [
                mode for mode in _POOLINGS if config.get(f"pooling_mode_{_OLDER_NAMES.get(mode, mode)}")
            ]
            modes = config.get("pooling_mode") or flagged
            self._poolings = [modes] if isinstance(modes, str) else modes or ["mean"]
            if self._prompt and not config.get("include_prompt", True):
                raise ValueError("it leaves its prompt out of the pooling, which is not supported")
        elif kind == "Dense" and not self._normalises:
            self._parts["head"].extend(self._dense(folder))
        elif kind == "Normalize":
            self._normalises = True
        elif (kind, folder) != ("Transformer", ""):
            raise ValueError(f"its step {folder or kind} is not supported")

    def _dense(self, folder: str) -> list[Any]:
        config = self._json(f"{folder}/config.json")
        activation = config["activation_function"].rpartition(".")[2]
        if activation not in _ACTIVATIONS or config.get("use_residual"):
            raise ValueError(f"its step {folder} is not supported")
        if (path := self._file(f"{folder}/model.safetensors")) is None:
            raise ValueError(f"its step {folder} has no safetensors weights")
        layer = torch.nn.Linear(config["in_features"], config["out_features"], config["bias"])
        with safetensors.safe_open(path, "pt") as file:
            layer.load_state_dict({name: file.get_tensor(f"linear.{name}") for name in layer.state_dict()})
        return [layer, getattr(torch.nn, activation)()]

    def vectors(
        self,
        texts: list[str],
        precision: str,
        job: Job,
        keep: Callable[[np.ndarray, np.ndarray], None] | None = None,
    ) -> np.ndarray:
        """`keep(rows, vectors)` hears of each batch as it is done."""
        device = torch_device(job.device or "cpu", "float32")
        half_precision, on_cpu = uses_bfloat16(precision, device), device.type == "cpu"
        self._parts.to(device)
        X = np.empty((len(texts), self.n_features), np.float32)
        done, counting = 0, threading.Lock()

        def work(tokens: list[list[int]], first: int, rows: np.ndarray) -> None:
            nonlocal done
            with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
                X[first + rows] = self._batch_vectors([tokens[row] for row in rows], device)
            if keep is not None:
                keep(first + rows, X[first + rows])
            with counting:
                done += len(rows)
                job.report("encoding texts", done, len(texts))

        with torch_settings(1), team(job.n_jobs) as threads:  # a batch a core beats all cores on each batch
            for first in range(0, len(texts), _SORTED_TEXTS):
                tokens = self._tokens(texts[first : first + _SORTED_TEXTS])
                batches = _by_length(tokens, _BATCH_TOKENS if on_cpu else _DEVICE_BATCH_TOKENS)
                threads.map(partial(work, tokens, first), batches)
        return X

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        texts = [self._prompt + text for text in texts]
        texts = [text.lower() for text in texts] if self._lowers else texts
        unwanted = {"return_attention_mask": False, "return_token_type_ids": False}
        tokens = self._tokeniser(texts, truncation=True, max_length=self._most_tokens, **unwanted)
        return [ids or [self._tokeniser.pad_token_id or 0] for ids in tokens["input_ids"]]

    def _batch_vectors(self, tokens: list[list[int]], device: Any) -> np.ndarray:
        lengths = np.array([len(ids) for ids in tokens])
        used = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(used.shape, self._tokeniser.pad_token_id or 0)
        padded[used] = np.concatenate(tokens)
        ids, mask = (torch.from_numpy(array).to(device, torch.int64) for array in (padded, used))
        with torch.inference_mode():
            states = self._parts["network"](input_ids=ids, attention_mask=mask).last_hidden_state.float()
            pooled = [_POOLINGS[mode](states, mask[..., None].float()) for mode in self._poolings]
            vectors = self._parts["head"](torch.cat(pooled, dim=1)).float()
            return (torch.nn.functional.normalize(vectors) if self._normalises else vectors).cpu().numpy()


def _by_length(tokens: list[list[int]], batch_tokens: int) -> Iterator[np.ndarray]:
    """Batches of rows with about the same number of tokens, so that little is padding. Longest first."""
    order, first = np.argsort([-len(ids) for ids in tokens], kind="stable"), 0
    while first < len(order):
        yield order[first : (first := first + max(1, batch_tokens // len(tokens[order[first]])))]
