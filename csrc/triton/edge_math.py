"""The arithmetic of one edge and the random stream, as `common/edge_math.h` defines them."""

import triton
import triton.language as tl


@triton.jit
def random_word(seed, index):
    a, b, c, d = tl.randint4x(tl.load(seed), index >> 2)
    odd = (index & 1) != 0
    return tl.where((index & 2) != 0, tl.where(odd, d, c), tl.where(odd, b, a))


@triton.jit
def drop_out(x, seed, row, tile, threshold, gain, WIDTH: tl.constexpr):
    """Dropout on one tile of columns of some rows."""
    COLUMNS: tl.constexpr = x.shape[1]
    start = (row * WIDTH + tile * COLUMNS)[:, None]
    if WIDTH % 8 == 0:  # rows start on a counter, so each counter is computed once
        a, b, c, d = tl.randint4x(tl.load(seed), (start >> 3) + tl.arange(0, COLUMNS // 8))
        words = tl.interleave(tl.interleave(a, c), tl.interleave(b, d))
        numbers = tl.interleave(words, words >> 16)
    else:
        at = start + tl.arange(0, COLUMNS)
        words = random_word(seed, at >> 1)
        numbers = tl.where((at & 1) != 0, words >> 16, words)
    return tl.where((numbers & 0xFFFF).to(tl.float32) >= threshold, x * gain, 0.0)


@triton.jit
def sigmoid(z):
    """The saturated logit, its sigmoid, and the smaller and larger of that and its complement."""
    z = tl.where(z > 40.0, 40.0, tl.where(z < -40.0, -40.0, z))  # unlike tl.clamp, keeps NaN
    decay = tl.exp(-tl.abs(z))
    larger = 1.0 / (1.0 + decay)
    smaller = decay * larger
    return z, tl.where(z < 0.0, smaller, larger), smaller, larger


@triton.jit
def gate(logit, seed, entry, sharpness, prior_logit, log_drop_prior, RELAXED: tl.constexpr):
    """m of Eq. 3 and the KL to the prior, each followed by its derivative by the logit."""
    logit, alpha, smaller, larger = sigmoid(logit)
    mask, slope = alpha, smaller * larger
    kl = tl.log(larger) - tl.abs(logit) * smaller - alpha * prior_logit - log_drop_prior
    kl_slope = slope * (logit - prior_logit)
    if seed is not None:
        u = ((random_word(seed, entry) >> 9).to(tl.float32) + 0.5) * (1.0 / (1 << 23))
        if RELAXED:
            _, mask, smaller, larger = sigmoid((logit + tl.log(u / (1.0 - u))) * sharpness)
            slope = smaller * larger * sharpness
        else:
            mask = tl.where(u < alpha, 1.0, alpha * 0.0)  # NaN stays NaN
    return mask, slope, kl, kl_slope
