// The principal logarithm of a complex triangular matrix, by inverse scaling and squaring (Al-Mohy and Higham, 2012).
// Roots bring T near a positive number σ. Then log(T / σ) = 2 Y (I + Y²/3 + Y⁴/5 + …), with Y = (T + σ)⁻¹ (T - σ):
// Gregory's series, which unlike a Padé approximant is all products. The diagonal comes from T's own.
#pragma once

#include "pipelines/functions/square_root.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V, class Algebra>
class Logarithm {
  using C = Complex<V>;
  using T = Element<V>;

 public:
  Logarithm(Algebra& algebra, Jet<C>& t, Arena& arena)
      : algebra_(algebra),
        arena_(arena),
        n_(t.value.n),
        t_(t),
        y_(n_, t.has_change, arena),
        spare_(n_, t.has_change, arena),
        powers_{{n_, t.has_change, arena}, {n_, t.has_change, arena}, {n_, t.has_change, arena}},
        eigenvalues_(n_, arena),
        sums_(n_, arena) {}

  // Replaces t, which is not singular in the `wanted` lanes. Returns those where nothing overflowed on the way.
  Mask<V> run(Mask<V> wanted) {
    V least(Limits<V>::huge), most(0);
    for (int i = 0; i < n_; ++i) {
      const V size = modulus(eigenvalues_[i] = t_.value(i, i));
      least = min(least, size), most = max(most, size);
    }
    centre_ = sqrt(least) * sqrt(most);
    for (Mask<V> far; any(far = wanted & !are_eigenvalues_near()) && !algebra_.interrupted();) take_roots(far);
    for (;;) {
      const V missing = roots_missing();
      wanted = wanted & is_finite(missing) & (roots_ < V(Limits<V>::bias - 8));
      if (!any(wanted & (missing > V(0))) || algebra_.interrupted()) break;
      for (int k = 0; any(wanted & (missing > V(T(k)))); ++k) take_roots(wanted & (missing > V(T(k))));
    }
    sum_series();
    for (int i = 0; i < n_; ++i) {
      map_chosen_lanes(wanted, eigenvalues_[i], scalar_logarithm);
      t_.value(i, i) = eigenvalues_[i];
    }
    return wanted;
  }

 private:
  // The series has three terms a block. With |y| within the reach, the next term is a rounding error.
  static constexpr int blocks = sizeof(T) == 4 ? 2 : 4;
  static constexpr T reach = sizeof(T) == 4 ? 0.25 : 0.21;

  static Complex<double> scalar_logarithm(Complex<double> x) {
    const double size = modulus(x);
    const double angle = x.im ? __builtin_atan2(x.im, x.re) : x.re < 0 ? 3.141592653589793 : 0;
    const bool is_near_one = x.im && 0.75 < size && size < 1.5;
    return {is_near_one ? __builtin_log1p(mul_add(x.im, x.im, (x.re - 1) * (x.re + 1))) / 2 : log(size), angle};
  }

  Mask<V> are_eigenvalues_near() const {
    Mask<V> is_far(false);
    const V inverse = V(1) / centre_;
    for (int i = 0; i < n_; ++i) {
      const C x = t_.value(i, i) * inverse;
      is_far = is_far | (abs1(x) > V(4)) | (abs2(x - one<C>()) > abs2(x + one<C>()) * V(reach * reach));
    }
    return (roots_ > V(64)) | !is_far;
  }

  void take_roots(const Mask<V>& chosen) {
    if (any(!chosen)) copy_where(Mask<V>(true), t_, spare_);
    take_root<V>(algebra_, t_, arena_);
    if (any(!chosen)) copy_where(!chosen, spare_, t_);
    centre_ = select(chosen, sqrt(centre_), centre_), roots_ = select(chosen, roots_ + V(1), roots_);
  }

  // Forms Y, Y², Y⁴ and Y⁶. Returns how many more roots the series is likely to need.
  V roots_missing() {
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) y_.value(i, j) = spare_.value(i, j) = t_.value(i, j);
      y_.value(j, j) = t_.value(j, j) - C(centre_), spare_.value(j, j) = t_.value(j, j) + C(centre_);
    }
    Triangular<V, Algebra>(algebra_, spare_.value).divide_triangle(y_.value);
    if (t_.has_change) find_change_of_y();
    multiply(algebra_, Update::assign, powers_[0], y_, y_, Form::triangular);
    multiply(algebra_, Update::assign, powers_[1], powers_[0], powers_[0], Form::triangular);
    multiply(algebra_, Update::assign, powers_[2], powers_[1], powers_[0], Form::triangular);

    const auto norm = [&](int k) { return row_norm(powers_[k].value, sums_.data); };
    const V sixth = norm(2);
    V error = (V(1) + norm(0) + norm(1)) * V(2 / Limits<V>::eps / (t_.has_change ? 1 : 6 * blocks + 1));
    for (int b = 0; b < blocks; ++b) error = error * sixth;
    // A root halves Y. The product with zero lets a NaN through.
    const V missing = min(mul_add(exponent_of(error), V(T(1) / (6 * blocks)), V(0.01)), V(8));
    return mul_add(sixth, V(0), select(error <= V(1), V(0), missing));
  }

  // dY = (I - Y) dT (I - Y) / 2σ
  void find_change_of_y() {
    for (int j = 0; j < n_; ++j)
      for (int i = 0; i < n_; ++i) spare_.value(i, j) = (i == j ? one<C>() : zero<C>()) - y_.value(i, j);
    multiply(algebra_, Update::assign, spare_.change, spare_.value, t_.change, Form::triangular);
    multiply(algebra_, Update::assign, y_.change, spare_.change, spare_.value, Form::full, Form::triangular);
    const V factor = V(0.5) / centre_;
    for_each_entry<Part::whole>(y_.change, [&](C& x) { x = x * factor; });
  }

  // Horner's rule in Y⁶ (Paterson and Stockmeyer, 1973).
  void sum_series() {
    static_assert(blocks % 2 == 0, "the last block must end in the spare matrix");
    const V total = power_of_two(roots_ + V(1));
    Jet<C>*sum = &t_, *previous = &spare_;
    for (int b = blocks - 1; b >= 0; --b, exchange(sum, previous)) {
      const V first = total / V(T(6 * b + 1)), second = total / V(T(6 * b + 3)), third = total / V(T(6 * b + 5));
      for (int p = 0; p < t_.parts(); ++p) {
        V *const x = numbers_of(powers_[0].part(p)), *const y = numbers_of(powers_[1].part(p));
        V* const to = numbers_of(sum->part(p));
        for (long long k = 0, count = number_count(t_.value); k < count; ++k)
          to[k] = mul_add(second, x[k], third * y[k]);
      }
      for (int i = 0; i < n_; ++i) sum->value(i, i).re = sum->value(i, i).re + first;
      if (b < blocks - 1) multiply(algebra_, Update::add, *sum, *previous, powers_[2], Form::triangular);
    }
    multiply(algebra_, Update::assign, t_, y_, spare_, Form::triangular);
  }

  Algebra& algebra_;
  Arena& arena_;
  const int n_;
  Jet<C>& t_;
  Jet<C> y_, spare_, powers_[3];
  Vector<C> eigenvalues_;
  Vector<V> sums_;
  V centre_, roots_ = V(0);
};

}  // namespace batcheig::BATCHEIG_TARGET
