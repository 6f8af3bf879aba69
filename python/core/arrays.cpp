#include <algorithm>

#include "module.hpp"

namespace inspan::python {
namespace {

using HostArray = Dense<nb::ro, nb::device::cpu>;

/// Giving up Python's lock for a moment's work could cost a long wait for it.
template <class Work>
void unless_small(const AnyArray& array, Work work) {
  constexpr std::int64_t few_cells = 1 << 16;
  std::optional<nb::gil_scoped_release> unlocked;
  if (array.size() > few_cells || !array.in_memory()) unlocked.emplace();
  work();
}

nb::ndarray<nb::numpy> on_host(nb::handle_t<Cells> self, bool writing) {
  AnyArray& array = nb::cast<Cells&>(self).get();
  const void* cells = nullptr;
  unless_small(array, [&] { cells = writing ? array.write_bytes() : array.read_bytes(); });
  return view<nb::numpy>(array.type(), array.shape(), const_cast<void*>(cells), self);
}

Cells copy_of(std::string_view type, const HostArray& values) {
  AnyArray array(type_named(type), shape_of(values));
  unless_small(array, [&] {
    std::copy_n(static_cast<const char*>(values.data()), values.nbytes(), static_cast<char*>(array.write_bytes()));
  });
  return Cells(array);
}

template <class T>
void narrow(Image& image, const AnyArray& array) {
  image.narrow({}, Array<T>(array).read());
}

void bind_cells(nb::module_& module) {
  nb::class_<Cells>(module, "Cells")
      .def_static("zeros",
                  [](std::string_view type, Shape shape) { return Cells({type_named(type), std::move(shape)}); })
      .def_static(
          "borrow",
          [](std::string_view type, const HostArray& array) {
            return Cells(AnyArray::borrow(type_named(type), const_cast<void*>(array.data()), shape_of(array)));
          },
          "type"_a, "array"_a.noconvert(), nb::keep_alive<0, 2>())
      .def_static("copy_of", copy_of, "type"_a, "values"_a.noconvert())
      .def_static("from_rows",
                  [](std::string_view name, const Shape& shape, const nb::callable& fill) {
                    const Type type = type_named(name);
                    return Cells(AnyArray::from_rows(type, shape, rows_through(type, shape, fill)));
                  })
      .def("visit_own",
           [](const Cells& self, const nb::callable& take) {
             const AnyArray& array = self.get();
             array.visit_own([sink = rows_through(array.type(), array.shape(), take)](std::int64_t first, auto cells) {
               sink(first, {const_cast<std::byte*>(cells.data()), cells.size()});
             });
           })
      .def_prop_ro("type", [](const Cells& self) { return name_of(self.get().type()); })
      .def_prop_ro("shape", [](const Cells& self) { return self.get().shape(); })
      .def_prop_ro("in_memory", [](const Cells& self) { return self.get().in_memory(); })
      .def("on_host", on_host, "writing"_a, "A view that is good until the next run.")
      .def("release",
           [](nb::handle_t<Cells> self) {
             AnyArray& array = nb::cast<Cells&>(self).get();
             unless_small(array, [&] { array.leave_devices(); });
             return on_host(self, false);
           })
      .def("narrowed", [](const Cells& self, std::string_view sample) {
        const AnyArray& array = self.get();
        ImageInfo info = grid_info(array.type(), array.shape());
        info.sample = sample_named(sample);
        const nb::gil_scoped_release unlocked;
        Image image(info);
        (array.type() == Type::float32 ? narrow<float> : narrow<double>)(image, array);
        return image;
      });
}

}  // namespace

RowSource rows_through(Type type, Shape shape, const nb::callable& callback) {
  const std::int64_t row_bytes = shape.empty() ? 0 : cell_count({shape.begin() + 1, shape.end()}) * size_of(type);
  return [=, call = nb::cast<std::function<void(std::int64_t, nb::handle)>>(callback)](std::int64_t first_row,
                                                                                       std::span<std::byte> cells) {
    Shape some = shape;
    some[0] = std::ssize(cells) / row_bytes;
    const nb::gil_scoped_acquire locked;
    call(first_row, view<nb::numpy>(type, some, cells.data(), nb::none()).cast(nb::rv_policy::reference));
  };
}

void bind_arrays(nb::module_& module) {
  bind_images(module);
  bind_cells(module);
}

}  // namespace inspan::python
