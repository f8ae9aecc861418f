// Two fast generators of standard normals. Each fills a multiple of 64 of them.
#include <Eigen/Core>
#include <cmath>
#include <cstdint>
#include <random>

namespace {

// Blackman and Vigna's xoshiro256++, in as many lanes as the compiler can vectorise.
template <int Lanes> struct Xoshiro {
  uint64_t a[Lanes], b[Lanes], c[Lanes], d[Lanes];
  Xoshiro() {
    std::mt19937_64 seeds(Lanes);
    for (int i = 0; i < Lanes; i++) a[i] = seeds(), b[i] = seeds(), c[i] = seeds(), d[i] = seeds();
  }
  static uint64_t rotate(uint64_t x, int k) { return x << k | x >> (64 - k); }
  uint64_t next(int i = 0) {
    uint64_t word = rotate(a[i] + d[i], 23) + a[i], t = b[i] << 17;
    c[i] ^= a[i], d[i] ^= b[i], b[i] ^= c[i], a[i] ^= d[i], c[i] ^= t, d[i] = rotate(d[i], 45);
    return word;
  }
};

// Marsaglia and Tsang's ziggurat of 256 layers: the usual fast generator.
struct Ziggurat {
  static constexpr double edge = 3.6541528853610088, area = 0.00492867323399;
  Xoshiro<1> bits;
  double x[257];
  static double density(double z) { return std::exp(-z * z / 2); }
  Ziggurat() {
    x[0] = area / density(edge), x[1] = edge, x[256] = 0;
    for (int i = 2; i < 256; i++) x[i] = std::sqrt(-2 * std::log(area / x[i - 1] + density(x[i - 1])));
  }
  double uniform() { return ((bits.next() >> 11) + 1) * 0x1p-53; }
  void fill(double *__restrict out, int count) {
    for (int i = 0; i < count;) {
      uint64_t word = bits.next();
      int layer = word & 255;
      double z = (int64_t(word) >> 11) * 0x1p-52 * x[layer];
      if (__builtin_expect(std::abs(z) < x[layer + 1], 1)) {
        out[i++] = z;
      } else if (layer == 0) {
        double beyond;
        do beyond = -std::log(uniform()) / edge;
        while (-2 * std::log(uniform()) < beyond * beyond);
        out[i++] = std::copysign(edge + beyond, z);
      } else if (density(x[layer]) + uniform() * (density(x[layer + 1]) - density(x[layer])) < density(z)) {
        out[i++] = z;
      }
    }
  }
};

// Box-Muller on Eigen's vectorised single-precision functions: mflq's own
// method and precision, at the widest vectors that the processor has.
struct BoxMuller {
  Xoshiro<32> bits;
  void fill(double *__restrict out, int count) {
    using Floats = Eigen::Array<float, 32, 1>;
    for (; count > 0; count -= 64, out += 64) {
      Floats u, angle;
      for (int i = 0; i < 32; i++) {
        uint64_t word = bits.next(i);
        u[i] = int32_t(uint32_t(word) >> 1 | 1) * 0x1p-31f;
        angle[i] = int32_t(word >> 32) * float(M_PI * 0x1p-31);
      }
      Floats radius = (-2 * u.log()).sqrt(), x = radius * angle.cos(), y = radius * angle.sin();
      for (int i = 0; i < 32; i++) out[i] = x[i], out[32 + i] = y[i];
    }
  }
};

} // namespace
