// Eigenpairs of D + rho z zᵀ, one per lane. The eigenvalues are the roots of f(x) = 1 + Σ rho zᵢ² / (dᵢ - x), one after
// each pole dᵢ. A root is held as an offset from its nearer pole, so that every dᵢ - x has full relative accuracy.
//
// Each step solves a model with the two poles around the root that matches f, f' and f'' (Gragg's scheme): it
// converges monotonically and cubically. Eigenvectors come from the z for which the computed roots are exact (Gu and
// Eisenstat), and so are orthogonal however close the roots are.
//
// Needs the problem deflated: poles ascend by more than eps, and rho zᵢ² > eps², times their size. No pole counts as
// smaller than `least_size`. Each root is found in a unit of its own, since the poles of a graded matrix are far apart.
#pragma once

#include "algebras/blocked/columns.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Whether all items of a loop succeeded.
class Verdict {
 public:
  void require(bool condition) {
    if (!condition) __atomic_store_n(&failed_, true, __ATOMIC_RELAXED);
  }
  bool holds(const Crew& crew) const { return !failed_ && !crew.interrupted(); }

 private:
  bool failed_ = false;
};

template <class T>
class SecularEquation {
 public:
  using V = Lanes<T, 2>;
  static constexpr int lanes = width<V>;

  SecularEquation(int capacity, T least_size, Arena& arena)
      : least_size_(least_size),
        poles_(take<T>(arena, capacity)),
        z_(take<T>(arena, capacity)),
        weights_(take<T>(arena, capacity)),
        origins_(take<V>(arena, groups_of(lanes, capacity))),
        offsets_(take<V>(arena, groups_of(lanes, capacity))) {}

  void clear() { size_ = 0, is_left_ = false; }
  void add(T pole, T z) {
    BATCHEIG_ASSERT(z != 0 && (size_ == 0 || poles_[size_ - 1] < pole));
    poles_[size_] = pole;
    z_[size_++] = z;
  }
  int size() const { return size_; }

  // True if every root converged.
  bool solve(T rho, const Crew& crew) {
    T total = 0;
    for (int i = 0; i < size_; ++i) total += weights_[i] = rho * z_[i] * z_[i];
    Verdict converged;
    for_groups(0, size_, crew, [&](int first) { converged.require(find_roots(first, total)); });
    return converged.holds(crew);
  }

  // Calls visit(j) for j = first, first + lanes, … below `last`, on the crew's threads.
  template <class Visit>
  static void for_groups(int first, int last, const Crew& crew, Visit visit) {
    constexpr int roots_per_item = 32;
    static_assert(roots_per_item % lanes == 0);
    for_columns(last - first, crew, [&](int j) { visit(first + j); }, roots_per_item, lanes);
  }

  // Whether no eigenvector has been spoilt by overflow or underflow, as one of a graded indefinite matrix can be.
  bool stayed_in_range(const Crew& crew) const { return in_range_.holds(crew); }

  T root(int j) const { return entry(origins_, j) + entry(offsets_, j); }

  // Replaces z, up to a factor, by Löwner's formula zᵢ² = Π (xⱼ - dᵢ) / Π (dⱼ - dᵢ). Call it before `eigenvectors`.
  void fit_z_to_roots(const Crew& crew) {
    for_groups(0, size_, crew, [&](int first) {
      const V pole = from_each(first, [&](int i) { return poles_[i]; });
      V product(1), least(1);  // it falls until the pole's own root, and then rises
      around(first, [&](int j, auto near) {
        V gap = V(poles_[j]) - pole;
        if (near) gap = select(gap == V(0), V(1), gap);
        product = product * (((V(entry(origins_, j)) - pole) + V(entry(offsets_, j))) / gap);
        if (near) least = min(least, abs(product));
      });
      in_range_.require(!any(least < V(Limits<T>::tiny)));
      const V magnitude = sqrt(product);
      for (int i = first; i < smaller(first + lanes, size_); ++i)
        z_[i] = signed_like(lane(magnitude, i - first), z_[i]);
    });
  }

  // With a first pole of zero, the eigenvectors are the right singular vectors of e₀ zᵀ + √D. This makes them the left
  // ones.
  void turn_to_left_vectors() {
    for (int i = 0; i < size_; ++i) z_[i] *= sqrt(poles_[i]);
    is_left_ = true;
  }

  // Calls visit(i, row i) for the eigenvectors of `lanes` roots from `first`. Returns the factors that normalise them.
  template <class Visit>
  BATCHEIG_INLINE V eigenvectors(int first, Visit visit) const {
    const V origin = from_each(first, [&](int j) { return entry(origins_, j); });
    const V offset = from_each(first, [&](int j) { return entry(offsets_, j); });
    V squares(is_left_);
    if (is_left_) visit(0, V(-1));
    for (int i = is_left_, size = size_; i < size; ++i) {
      const V row = V(z_[i]) / ((V(poles_[i]) - origin) - offset);
      squares = mul_add(row, row, squares);
      visit(i, row);
    }
    in_range_.require(!any(!is_finite(squares)));
    return V(1) / sqrt(squares);
  }

 private:
  static constexpr int step_limit = 40;
  // A relative step whose cube is below eps / 4 is the last.
  static constexpr T last_step = sizeof(T) == 4 ? 0x1p-9 : 0x1p-18;

  // f without the pole at the origin: its value, f', f''/2, and the sum of its terms' magnitudes. The derivatives are
  // by x over the unit.
  struct Rest {
    V value, slope, curvature, magnitude;
  };

  // Lane l holds value(first + l). Spare lanes repeat the last one.
  template <class Value>
  BATCHEIG_INLINE V from_each(int first, Value value) const {
    V x;
    for (int l = 0; l < lanes; ++l) lane(x, l) = value(smaller(first + l, size_ - 1));
    return x;
  }

  // Calls visit(i, near) for every pole. `near` is true for those next to a root of the group at `first`.
  template <class Visit>
  BATCHEIG_INLINE void around(int first, Visit visit) const {
    const int size = size_, end = smaller(first + lanes + 1, size);
    for (int i = 0; i < first; ++i) visit(i, false);
    for (int i = first; i < end; ++i) visit(i, true);
    for (int i = end; i < size; ++i) visit(i, false);
  }

  // A power of two.
  BATCHEIG_INLINE V inverse_unit(const V& origin, const V& offset) const {
    return inverse_binade(max(max(abs(origin), abs(offset)), V(least_size_)));
  }

  BATCHEIG_INLINE Rest evaluate(int first, const V origin, const V offset) const {
    const V per_unit = inverse_unit(origin, offset), unit = inverse_binade(per_unit);
    Rest rest{unit, V(0), V(0), unit};
    around(first, [&](int i, bool near) BATCHEIG_INLINE_LAMBDA {
      const V pole = V(poles_[i]) - origin;
      V inverse = unit / (pole - offset);
      if (near) inverse = select(pole == V(0), V(0), inverse);
      const V term = V(weights_[i]) * inverse, slope = term * inverse;
      rest.value = rest.value + term;
      rest.magnitude = rest.magnitude + abs(term);
      rest.slope = rest.slope + slope;
      rest.curvature = mul_add(slope, inverse, rest.curvature);
    });
    return {rest.value * per_unit, rest.slope * per_unit, rest.curvature * per_unit, rest.magnitude * per_unit};
  }

  // The root between 0 and gap of level - weight / x + pull x / (gap - x), in a form free of cancellation.
  static BATCHEIG_INLINE V model_root(const V& level, V weight, const V& pull, V gap) {
    const V scale = inverse_binade(abs(gap));
    weight = weight * scale, gap = gap * scale;
    const V sum = mul_add(level, gap, weight), difference = mul_sub(level, gap, weight), twice = V(2) * weight * gap;
    const V radical = sqrt(mul_add(difference, difference, V(2) * twice * pull));
    const Mask<V> positive = sum > V(0);
    return select(positive, twice, radical - sum) * inverse_binade(scale) /
           select(positive, sum + radical, V(2) * (pull - level));
  }

  bool find_roots(int first, T total_weight) {
    // The last root is within the total weight of its pole. A weightless pole well beyond makes it like the others.
    const int last = size_ - 1;
    const V left = from_each(first, [&](int j) { return poles_[j]; });
    const V right = from_each(first, [&](int j) { return poles_[smaller(j + 1, last)]; });
    const V left_weight = from_each(first, [&](int j) { return weights_[j]; });
    const V right_weight = from_each(first, [&](int j) { return j < last ? weights_[j + 1] : T(0); });
    const V span = select(left == right, V(4 * total_weight), right - left), half = span * V(0.5);

    // The sign at the midpoint tells the nearer pole. The first guess takes the far poles' terms as constant.
    const V middle = evaluate(first, left, half).value;
    const Mask<V> from_left = middle * half >= left_weight;
    const V origin = select(from_left, left, right), gap = select(from_left, span, -span), inverse_gap = V(1) / gap;
    const V weight = select(from_left, left_weight, right_weight);
    const V far_pull = select(from_left, right_weight, left_weight) * inverse_gap;
    V offset = model_root(middle - right_weight / half + far_pull, weight, far_pull, gap);
    offset = select(abs(offset) < half, offset, gap * V(0.5));

    Mask<V> active(true);
    for (int step = 0; any(active); ++step) {
      if (step == step_limit) return false;
      const Rest rest = evaluate(first, origin, offset);
      const V noise = V(2 * Limits<T>::eps) * rest.magnitude * abs(offset);
      active = active & !(abs(mul_sub(rest.value, offset, weight)) <= noise);

      // The rest's slope and curvature, shared out between the pole at the origin and the one across the gap.
      const V across = gap - offset, share = across * inverse_gap;
      const V per_unit = inverse_unit(origin, offset), units = offset * per_unit, bend = units * rest.curvature;
      const V near = max(V(0), mul_sub(share, bend, rest.slope * (offset * inverse_gap))) * units;
      const V far = max(V(0), rest.slope + bend) * share * share;
      const V level = mul_sub(far, units, rest.value + near);
      const V next = model_root(level, mul_add(near, offset, weight), far * (across * per_unit), gap);
      const Mask<V> settled = abs(next - offset) <= V(last_step) * abs(offset);
      offset = select(active, next, offset);
      active = active & !settled;
    }
    origins_[first / lanes] = origin;
    offsets_[first / lanes] = offset;
    return !any(offset == V(0));
  }

  const T least_size_;
  mutable Verdict in_range_;
  int size_ = 0;
  bool is_left_ = false;
  T *poles_, *z_, *weights_;
  V *origins_, *offsets_;
};

}  // namespace batcheig::BATCHEIG_TARGET
