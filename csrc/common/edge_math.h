// The arithmetic of one edge, for a GPU thread's scalars or a CPU's vectors alike.
// `Math` supplies exp, log and the widening multiply for the type in use.
#pragma once

#include <cmath>

#include "args.h"

namespace tougda {

// Philox4x32-10 (Salmon et al. 2011) on the counter (c[0], c[1], 0, 0), in place.
// Gate e takes word e % 4 of counter e / 4. Element k of a dropout mask takes 16 bits, low half
// first, of word (k / 2) % 4 of counter k / 8.
template <class Math, class Word>
TOUGDA_INLINE void philox(Word (&c)[4], uint64_t seed) {
  uint32_t key0 = uint32_t(seed), key1 = uint32_t(seed >> 32);
  c[2] = c[3] = Word{};
  for (int round = 0; round < 10; ++round) {
    Word high0, low0, high1, low1;
    Math::multiply(c[0], 0xD2511F53u, high0, low0);
    Math::multiply(c[2], 0xCD9E8D57u, high1, low1);
    c[0] = high1 ^ c[1] ^ key0;
    c[1] = low1;
    c[2] = high0 ^ c[3] ^ key1;
    c[3] = low0;
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
}

// A uniform number inside (0, 1) from the top 23 bits of a word, already converted. Exact in float.
template <class Real, class V>
TOUGDA_INLINE V uniform(V top_bits) {
  return (top_bits + Real(0.5)) * Real(1.0 / (1 << 23));
}

// An element survives dropout when its 16 bits are at least this.
static TOUGDA_INLINE int32_t dropout_threshold(double dropout) {
  return int32_t(dropout * 65536.0 + 0.5);
}

static TOUGDA_INLINE double dropout_gain(double dropout) {
  return dropout < 1.0 ? 1.0 / (1.0 - dropout) : 0.0;
}

template <class Real>
struct GateSettings {
  Mode mode;
  Real inverse_temperature, prior_logit, log_drop_prior;

  TOUGDA_INLINE explicit GateSettings(const GateInputs& in)
      : mode(in.mode),
        inverse_temperature(Real(1.0 / in.temperature)),
        prior_logit(Real(::log(in.prior) - ::log1p(-in.prior))),
        log_drop_prior(Real(::log1p(-in.prior))) {}
};

template <class V>
struct Sigmoid {
  V logit, magnitude, value, smaller, larger;  // smaller = min(value, 1 - value)
};

// Logits saturate at 40, so infinite scores are usable and no product turns denormal.
template <class Math, class Real, class V>
TOUGDA_INLINE Sigmoid<V> sigmoid(V z) {
  const V zero{}, limit = zero + Real(40);
  Sigmoid<V> s;
  s.logit = z > limit ? limit : (z < -limit ? -limit : z);
  s.magnitude = s.logit < zero ? -s.logit : s.logit;
  const V decay = Math::exp(-s.magnitude);
  s.larger = Real(1) / (Real(1) + decay);
  s.smaller = decay * s.larger;
  s.value = s.logit < zero ? s.smaller : s.larger;
  return s;
}

template <class V>
struct Gate {
  V mask, kl;              // m of Eq. 3, and KL(Bernoulli(alpha) || Bernoulli(prior))
  V mask_slope, kl_slope;  // their derivatives by the logit (straight-through when hard)
};

template <class Math, class Real, class V>
TOUGDA_INLINE Gate<V> gate(V logit, V u, const GateSettings<Real>& settings) {
  const Sigmoid<V> alpha = sigmoid<Math, Real>(logit);
  Gate<V> g;
  g.mask = alpha.value;
  g.mask_slope = alpha.smaller * alpha.larger;
  g.kl = Math::log(alpha.larger) - alpha.magnitude * alpha.smaller -
         alpha.value * settings.prior_logit - settings.log_drop_prior;
  g.kl_slope = g.mask_slope * (alpha.logit - settings.prior_logit);
  if (settings.mode == kHard) {
    g.mask = u < alpha.value ? V{} + Real(1) : alpha.value * Real(0);  // NaN stays NaN
  } else if (settings.mode == kRelaxed) {
    const V noisy = (alpha.logit + Math::log(u / (Real(1) - u))) * settings.inverse_temperature;
    const Sigmoid<V> sample = sigmoid<Math, Real>(noisy);
    g.mask = sample.value;
    g.mask_slope = sample.smaller * sample.larger * settings.inverse_temperature;
  }
  return g;
}

// The factor that a node of this degree contributes to its entries' values.
template <class Real>
TOUGDA_INLINE Real degree_scale(Real degree, Norm norm) {
  if (norm == kNoNorm) return Real(1);
  if (degree == Real(0)) return Real(0);
  return Real(1) / (norm == kSymmetric ? std::sqrt(degree) : degree);
}

}  // namespace tougda
