// Noisy rollouts on fixed-size Eigen. The input is laid out by problem.inputs in main.go.
#include "normals.h"
#include <vector>

namespace {

constexpr int N = STATES, M = (N + 3) / 4, Horizon = 100, Agents = 8;
constexpr int fixed(int size) { return N <= 32 || size == 1 ? size : Eigen::Dynamic; }
template <int Rows, int Cols> using Mat = Eigen::Matrix<double, fixed(Rows), fixed(Cols)>;
// The input is row by row, so a map of it is the transpose.
template <int Rows, int Cols> auto given(const double *in) { return Eigen::Map<const Mat<Cols, Rows>>(in, Cols, Rows).transpose(); }

struct Block {
  Mat<N, N> f{N, N}, stage{N, N};
  void close(const double *model, const double *k1, const double *k2) {
    const double *b1 = model + N * N, *b2 = b1 + N * M, *q = b2 + N * M, *r1 = q + N * N, *r2 = r1 + M * M;
    Mat<M, N> K1 = given<M, N>(k1), K2 = given<M, N>(k2);
    f = given<N, N>(model) - given<N, M>(b1) * K1 + given<N, M>(b2) * K2;
    stage = given<N, N>(q) + K1.transpose() * (given<M, M>(r1) * K1) - K2.transpose() * (given<M, M>(r2) * K2);
  }
};

template <bool Lazy, class A, class B> auto times(const A &a, const B &b) {
  if constexpr (Lazy) return a.lazyProduct(b);
  else return a * b;
}

// With Count = 1 this is the mean-field simulator.
template <class Normals, int Count, bool Lazy> void rollouts(long calls, const double *in, double *out) {
  constexpr int modelSize = 2 * N * N + 2 * N * M + 2 * M * M, stepSize = N * (Count + 1);
  static Normals normals;
  static std::vector<double> noise((Horizon + 1) * stepSize / 64 * 64 + 64);
  const int count = in[0];
  const double gamma = in[1], deviation = in[2], *models = in + 3, *gains = models + 2 * modelSize;
  Block own, mean;
  Mat<N, Count> y(N, Count), nextY(N, Count);
  Mat<N, 1> z(N, 1), nextZ(N, 1), shift(N, 1);
  for (; calls > 0; calls--) {
    for (int r = 0; r < count; r++) {
      auto gain = [&](int which) { return gains + (which * count + r) * M * N; };
      own.close(models, gain(0), gain(2));
      mean.close(models + modelSize, gain(1), gain(3));
      normals.fill(noise.data(), noise.size());
      const double *e = noise.data();
      y = Eigen::Map<const Mat<N, Count>>(e + N, N, Count), z = Eigen::Map<const Mat<N, 1>>(e, N, 1);
      double cost = 0, discount = 1;
      for (int t = 0; t < Horizon; t++, discount *= gamma) {
        if constexpr (Count > 1) {
          shift = y.rowwise().mean();
          y.colwise() -= shift, z += shift;
        }
        nextY.noalias() = times<Lazy>(own.stage, y), nextZ.noalias() = times<Lazy>(mean.stage, z);
        cost += discount * (nextY.cwiseProduct(y).sum() * (1.0 / Count) + nextZ.dot(z));
        nextY.noalias() = times<Lazy>(own.f, y), nextZ.noalias() = times<Lazy>(mean.f, z);
        e += stepSize;
        y = nextY + deviation * Eigen::Map<const Mat<N, Count>>(e + N, N, Count);
        z = nextZ + deviation * Eigen::Map<const Mat<N, 1>>(e, N, 1);
      }
      out[r] = cost;
    }
  }
}

} // namespace

#define WAYS(name, Normals, Count) \
  void (*name##_ways[])(long, const double *, double *) = {rollouts<Normals, Count, false>, N <= 32 ? rollouts<Normals, Count, true> : nullptr, nullptr};

extern "C" {
WAYS(mean_field_ziggurat, Ziggurat, 1)
WAYS(mean_field_box_muller, BoxMuller, 1)
WAYS(population_ziggurat, Ziggurat, Agents)
WAYS(population_box_muller, BoxMuller, Agents)
}
