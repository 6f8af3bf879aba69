#pragma once

#include <optional>

#include "inspan/kernel.hpp"

namespace inspan::solvers {

/// What a model's kernel is recorded for.
struct Form {
  Type type;
  int rank;
  bool spaced = false;  ///< The axes' spacings differ.
  bool masked = false;

  auto operator<=>(const Form&) const = default;
};

/// Differences on a grid whose border, and whose mask's border, is replicated, so that nothing flows through it.
/// Lengths are in units of the least spacing.
class Space {
 public:
  /// Declares a kernel's last arguments: each axis's spacing if they differ, and the mask if there is one.
  Space(Tracer& tracer, const Form& form) : rank_(form.rank) {
    while (form.spaced && std::ssize(spacing_) < form.rank) spacing_.push_back(tracer.param(form.type));
    if (form.masked) mask_ = tracer.field(form.type, Boundary::clamp);
  }

  Expr times_spacing(const Expr& value, int axis) const { return spacing_.empty() ? value : value * spacing_[axis]; }
  Expr over_spacing(const Expr& value, int axis) const {
    return spacing_.empty() ? value : 1.0 / spacing_[axis] * value;
  }
  Expr over_area(const Expr& value, int axis) const {
    return spacing_.empty() ? value : 1.0 / square(spacing_[axis]) * value;
  }

  // These are not divided by the spacing.

  Expr ahead(const Expr& u, int axis) const {
    const Expr difference = u.shift(axis, 1) - u;
    return mask_ ? *mask_ * mask_->shift(axis, 1) * difference : difference;
  }
  /// Twice the central difference. Callers fold the halves into their constants.
  Expr across(const Expr& u, int axis) const { return neighbour(u, axis, 1) - neighbour(u, axis, -1); }
  /// The same at the next cell along another axis. Computing it again costs less than keeping it.
  Expr across_next(const Expr& u, int axis, int along) const {
    return mask_ ? across(u, axis).shift(along, 1) : across(u.shift(along, 1), axis);
  }
  Expr beside(const Expr& u, int axis) const { return neighbour(u, axis, 1) + neighbour(u, axis, -1); }

  Expr if_inside(const Expr& value, const Expr& otherwise) const {
    return mask_ ? select(*mask_ != 0, value, otherwise) : value;
  }

  /// Of `term(axis)`, from the last axis to the first.
  template <class Term>
  Expr sum(Term term) const {
    Expr total = term(rank_ - 1);
    for (int axis = rank_ - 2; axis >= 0; --axis) total += term(axis);
    return total;
  }

 private:
  Expr neighbour(const Expr& u, int axis, int offset) const {
    return mask_ ? select(mask_->shift(axis, offset) != 0, u.shift(axis, offset), u) : u.shift(axis, offset);
  }

  int rank_;
  std::vector<Expr> spacing_;
  std::optional<Expr> mask_;
};

/// The backward difference of what flows through each cell's far face.
inline Expr net(const Expr& flux, int axis) { return flux - flux.shift(axis, -1); }

}  // namespace inspan::solvers
