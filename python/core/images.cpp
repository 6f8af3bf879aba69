// Images, their files, and the settings for denoising them.
#include <nanobind/stl/array.h>

#include <ranges>

#include "inspan/denoise.hpp"
#include "inspan/output_file.hpp"
#include "inspan/parallel.hpp"
#include "module.hpp"

namespace inspan::python {
namespace {

using Path = std::filesystem::path;
const auto unlocked = nb::call_guard<nb::gil_scoped_release>();

/// A file's text need not be UTF-8.
nb::str text_of(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

/// A description of the array's own shape and type, with all else from a file.
ImageInfo like(const ImageInfo& own, ImageInfo other) {
  if (own.shape != other.shape)
    throw InputError(
        fmt::format("like: the file's shape is {}, and the array's {}", to_string(other.shape), to_string(own.shape)));
  if (own.sample != other.sample) std::erase_if(other.metadata, [](const Tag& tag) { return tag.format == "PNM"; });
  other.sample = own.sample;
  return other;
}

void bind_files(nb::module_& module) {
  nb::class_<ReadOptions>(module, "ReadOptions")
      .def(nb::init<std::string, std::vector<double>, std::string, Shape, std::string, std::int64_t>());
  nb::class_<ImageInfo>(module, "ImageInfo")
      .def_prop_ro("sample", [](const ImageInfo& self) { return name_of(self.sample); })
      .def_ro("shape", &ImageInfo::shape)
      .def_ro("axes", &ImageInfo::axes)
      .def_prop_ro(
          "spacing",
          [](const ImageInfo& self) { return self.calibration.has_spacing() ? self.spacing() : std::vector<double>(); })
      .def_prop_ro("unit", [](const ImageInfo& self) { return text_of(self.calibration.unit); })
      .def_prop_ro("scaling",
                   [](const ImageInfo& self) { return std::pair(self.calibration.slope, self.calibration.intercept); })
      .def_prop_ro("description", [](const ImageInfo& self) { return text_of(self.description); })
      .def("__str__", [](const ImageInfo& self) { return to_string(self); });
  nb::class_<Image>(module, "Image")
      .def("__init__", [](Image* self, std::string_view sample, const Shape& shape,
                          std::string_view axes) { new (self) Image(array_info(sample_named(sample), shape, axes)); })
      .def_prop_ro("sample", [](const Image& self) { return name_of(self.info().sample); })
      .def_prop_ro("shape", [](const Image& self) { return self.info().shape; })
      .def("resemble", [](Image& self, const ImageInfo& other) { self.set_info(like(self.info(), other)); })
      .def("amend", [](Image& self, const ReadOptions& options) { self.set_info(amended(self.info(), options)); })
      .def(
          "fill",
          [](Image& self, const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& samples) {
            constexpr std::int64_t piece = 2 << 20;
            const auto from = std::span(static_cast<const std::byte*>(samples.data()), samples.nbytes());
            const auto pieces = from.first(std::min(from.size(), self.bytes().size())) | std::views::chunk(piece);
            in_parallel(std::ssize(pieces),
                        [&](std::int64_t i) { std::ranges::copy(pieces[i], &self.bytes()[i * piece]); });
          },
          unlocked)
      .def("bytes", [](nb::handle_t<Image> self) {
        const std::span<std::byte> bytes = nb::cast<Image&>(self).bytes();
        return nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()}, self);
      });
  nb::class_<ImageStore>(module, "ImageStore")
      .def(nb::init<Image>())
      .def_static("open", ImageStore::open, unlocked)
      .def_prop_ro(
          "info", [](const ImageStore& self) { return self.info(); }, nb::rv_policy::move)
      .def_prop_ro("files", &ImageStore::files)
      .def(
          "take", [](ImageStore& self) { return std::move(self.load()); }, unlocked, "The store cannot be used again.");
  module.def("write_image", write_image, unlocked);
  module.def("files_written", files_written);
  module.def("require_creatable", OutputFile::require_creatable);
  module.def("write_text", [](const Path& path, std::string_view text) {
    OutputFile file(path);
    file.write(std::as_bytes(std::span(text)));
    file.commit();
  });
  module.def("precision_for", [](std::string_view sample) { return name_of(precision_for(sample_named(sample))); });
}

void bind_denoising(nb::module_& module) {
  using Reals = std::vector<double>;
  using Counts = std::vector<std::int64_t>;
  using Name = std::optional<std::string_view>;
  nb::class_<DenoiseOptions>(module, "DenoiseOptions")
      .def("__init__",
           [](DenoiseOptions* self, Name model, Name edge_stop, Name precision) {
             DenoiseOptions options;
             if (model) options.model = named("model", *model, models.front(), models.back());
             if (edge_stop) options.edge_stop = named("edge_stop", *edge_stop, EdgeStop::exponential, EdgeStop::tukey);
             if (precision) options.precision = type_named(*precision);
             new (self) DenoiseOptions(std::move(options));
           })
      .def("set_strengths",
           [](DenoiseOptions& self, const Reals& sigma, const Reals& kappa, const Reals& conductance,
              const Reals& weight) {
             self.sigma = sigma, self.kappa = kappa, self.conductance = conductance, self.weight = weight;
           })
      .def("set_stepping",
           [](DenoiseOptions& self, const Counts& steps, const Reals& dt, const Counts& iterations) {
             self.steps = steps, self.dt = dt, self.iterations = iterations;
           })
      .def("set_learned",
           [](DenoiseOptions& self, Name quality, std::optional<double> strength, Name colours) {
             if (quality) self.quality = named("quality", *quality, Quality::fast, Quality::best);
             if (colours) self.colours = named("colours", *colours, Colours::together, Colours::apart);
             self.strength = strength;
           })
      .def("set_noise",
           [](DenoiseOptions& self, const Reals& gain, const Reals& dark, const Reals& within, const Reals& across) {
             self.gain = gain, self.dark = dark, self.correlation = within, self.slice_correlation = across;
           })
      .def_rw("chroma_steps", &DenoiseOptions::chroma_steps)
      .def_rw("update_interval", &DenoiseOptions::update_interval)
      .def_rw("spacing", &DenoiseOptions::spacing)
      .def_rw("mask", &DenoiseOptions::mask)
      .def_rw("crop", &DenoiseOptions::crop)
      .def_rw("compare", &DenoiseOptions::compare);
}

}  // namespace

void bind_images(nb::module_& module) {
  bind_files(module);
  bind_denoising(module);
}

}  // namespace inspan::python
