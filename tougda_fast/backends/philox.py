"""The kernels' random stream (see `csrc/common/edge_math.h`), in plain torch."""

import torch
from torch import Tensor

_WORD = 0xFFFFFFFF


def words_at(seed: Tensor | int, counter: Tensor) -> Tensor:
    """`[counters, 4]`: the 32-bit words of Philox4x32-10 under a 64-bit key, as int64."""
    c0, c1, c2, c3 = counter & _WORD, counter >> 32, counter * 0, counter * 0
    key0, key1 = seed & _WORD, seed >> 32 & _WORD
    for _ in range(10):
        first, second = c0 * 0xD2511F53, c2 * 0xCD9E8D57  # overflow keeps the low 64 bits
        c0, c1 = (second >> 32 ^ c1 ^ key0) & _WORD, second
        c2, c3 = (first >> 32 ^ c3 ^ key1) & _WORD, first
        key0, key1 = key0 + 0x9E3779B9, key1 + 0xBB67AE85
    return torch.stack([c0, c1 & _WORD, c2, c3 & _WORD], dim=1)


def random_words(seed: Tensor, count: int) -> Tensor:
    """The first `count` words of the stream."""
    return words_at(seed, torch.arange((count + 3) // 4, device=seed.device)).flatten()[:count]


def gate_numbers(seed: Tensor, count: int, dtype: torch.dtype) -> Tensor:
    """One uniform number inside (0, 1) for each entry."""
    return ((random_words(seed, count) >> 9).to(dtype) + 0.5) / 2**23


def drop_out(x: Tensor, seed: Tensor, rate: float) -> Tensor:
    """Zero each element with probability `rate`, to the nearest 2^-16, and scale the rest."""
    words = random_words(seed, (x.numel() + 1) // 2)
    numbers = torch.stack([words & 0xFFFF, words >> 16], dim=1).flatten()[: x.numel()]
    return torch.where(numbers.view_as(x) >= dropout_threshold(rate), x * dropout_gain(rate), 0)


def dropout_threshold(rate: float) -> int:
    return int(rate * 65536 + 0.5)


def dropout_gain(rate: float) -> float:
    return 1 / (1 - rate) if rate < 1 else 0.0
