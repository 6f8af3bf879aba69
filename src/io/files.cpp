// Reading and writing in whichever format a path names.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "inspan/error.hpp"
#include "io/format.hpp"
#include "io/sample.hpp"

namespace inspan {
namespace io {

extern const Format npy_format, png_format;

}  // namespace io

namespace {

using Path = std::filesystem::path;

constexpr std::array formats{&io::npy_format, &io::png_format};

/// ".npy or .png": of the formats that can hold the image, if one is given.
std::string extensions(const ImageInfo* info = nullptr) {
  std::vector<std::string_view> names;
  for (const io::Format* format : formats) {
    if (info == nullptr || format->objection(*info).empty()) names.push_back(format->extension);
  }
  return fmt::format("{}", fmt::join(names, " or "));
}

const io::Format* find_format(const Path& path) {
  std::string name = path.filename().string();
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const auto* found = std::ranges::find_if(formats, [&](auto* format) { return name.ends_with(format->extension); });
  return found == formats.end() ? nullptr : *found;
}

const io::Format& format_to_write(const Path& path, const ImageInfo& info) {
  const io::Format* format = find_format(path);
  const std::string objection = format != nullptr ? format->objection(info) : "the name gives no known format";
  if (format == nullptr || !objection.empty()) {
    throw InputError(fmt::format("cannot write {}: {}; use {}", path.string(), objection, extensions(&info)));
  }
  return *format;
}

void write_samples(const Path& path, const ImageInfo& info, std::span<const std::byte> samples) {
  const io::Format& format = format_to_write(path, info);
  OutputFile file(path);
  format.write(file, info, samples);
  file.commit();
}

std::string space_axes(std::size_t rank) { return std::string("zyx").substr(max_rank - rank); }

/// A last axis of 1, 3 or 4 after two or three others is grey, RGB or RGBA, as imaging libraries have it.
std::string suggested_axes(const Shape& shape) {
  const std::size_t rank = shape.size();
  if (rank == 3 || rank == 4) {
    if (shape.back() == 1 || shape.back() == 3) return space_axes(rank - 1) + 'c';
    if (shape.back() == 4) return space_axes(rank - 1) + 'a';
  }
  if (rank > max_rank) {
    throw InputError(fmt::format("nothing says what the axes of {} are; name them, as in axes '{}'", to_string(shape),
                                 rank == 4 ? "tzyx" : "tzyxc"));
  }
  return space_axes(rank);
}

void name_axes(ImageInfo& info, std::string_view axes) {
  info.axes = axes.empty() ? suggested_axes(info.shape) : axes;
  info.alpha = info.axes.find('a') != std::string::npos;
  std::ranges::replace(info.axes, 'a', 'c');
}

/// An open file of any format.
class ImageFile {
 public:
  explicit ImageFile(const Path& path) : file_(path) {
    const io::Format* format = find_format(path);
    if (format == nullptr) file_.fail("the name gives no known format; use " + extensions());
    reader_ = format->open(file_);
  }

  ImageInfo info(std::string axes) const {
    return naming_the_file([&] {
      ImageInfo info = reader_->info();
      if (info.axes.empty()) {
        name_axes(info, axes);
      } else if (!axes.empty() && axes != info.axes) {
        throw InputError(fmt::format("its axes are '{}', not '{}'", info.axes, axes));
      }
      info.validate();
      return info;
    });
  }

  ImageInfo grid_info() const {
    const ImageInfo stated = reader_->info();
    if (stated.shape.size() > max_rank) {
      file_.fail(fmt::format("a grid has 1 to 3 axes, but the shape is {}", to_string(stated.shape)));
    }
    ImageInfo grid = info(stated.axes.empty() ? space_axes(stated.shape.size()) : "");
    if (grid.grid() != grid.shape) file_.fail(fmt::format("it holds {}; give one grey grid", to_string(grid)));
    return grid;
  }

  Image image(ImageInfo info) {
    Image image = naming_the_file([&] { return Image(std::move(info)); });
    reader_->read(image.bytes());
    image.metadata() = reader_->info().metadata;
    return image;
  }

  template <class Real>
  AnyArray array() {
    const ImageInfo info = grid_info();
    Array<Real> array = naming_the_file([&] { return Array<Real>(info.shape); });
    if (reader_->why_only_whole().empty()) {
      read_cells(info, 0, array.write());
    } else if (holds<Real>(info)) {
      reader_->read(std::as_writable_bytes(array.write()));
      require_finite(info, 0, array.read());
    } else {
      const Image stored = image(info);
      naming_the_file([&] { stored.widen({}, array.write()); });
    }
    return array;
  }

  template <class Real>
  static AnyArray rows(const std::shared_ptr<const ImageFile>& file) {
    const ImageInfo info = file->grid_info();
    if (const std::string reason = file->reader_->why_only_whole(); !reason.empty())
      file->file_.fail("it does not fit in the memory that is allowed, and " + reason);
    const std::int64_t row_cells = cell_count(info.shape) / info.shape[0];
    return Array<Real>::from_rows(info.shape, [=](std::int64_t first_row, std::span<Real> cells) {
      file->read_cells(info, first_row * row_cells, cells);
    });
  }

 private:
  template <class Real>
  static bool holds(const ImageInfo& info) {
    return is_float(info.sample) && size_of(info.sample) == sizeof(Real);
  }

  template <class Real>
  void require_finite(const ImageInfo& info, std::int64_t first, std::span<const Real> cells) const {
    // Unlike a search, a count is vectorised.
    const auto is_bad = [](Real value) { return !(std::abs(value) <= std::numeric_limits<Real>::max()); };
    if (std::ranges::count_if(cells, is_bad) == 0) return;
    const auto bad = std::ranges::find_if(cells, is_bad);
    naming_the_file([&] { io::refuse_value(*bad, first + (bad - cells.begin()), info.shape); });
  }

  /// A piece at a time, which is still in the cache when it is checked or widened.
  template <class Real>
  void read_cells(const ImageInfo& info, std::int64_t first, std::span<Real> cells) const {
    constexpr std::size_t piece_cells = 1 << 16;
    std::vector<std::byte> stored;
    for (std::size_t done = 0; done < cells.size(); done += piece_cells, first += piece_cells) {
      const std::span<Real> piece = cells.subspan(done, std::min(piece_cells, cells.size() - done));
      if (holds<Real>(info)) {
        reader_->read_part(first, std::as_writable_bytes(piece));
        require_finite<Real>(info, first, piece);
        continue;
      }
      stored.resize(piece.size() * size_of(info.sample));
      reader_->read_part(first, stored);
      naming_the_file([&] {
        io::visit(info.sample, [&]<class Stored>(Stored) {
          const auto* samples = reinterpret_cast<const Stored*>(stored.data());
          for (std::int64_t i = 0; i < std::ssize(piece); ++i)
            piece[i] = io::widen<Real>(samples[i], first + i, info.shape);
        });
      });
    }
  }

  template <class Action>
  std::invoke_result_t<Action> naming_the_file(Action action) const {
    try {
      return action();
    } catch (const InputError& error) {
      file_.fail(error.what());
    }
  }

  InputFile file_;
  std::unique_ptr<io::Reader> reader_;
};

Sample sample_of(Type type) {
  if (is_float(type)) return type == Type::float32 ? Sample::float32 : Sample::float64;
  return type == Type::int64 ? Sample::int64 : Sample::int32;
}

}  // namespace

ImageInfo read_info(const Path& path, std::string_view axes) { return ImageFile(path).info(std::string(axes)); }

Image read_image(const Path& path, std::string_view axes) {
  ImageFile file(path);
  return file.image(file.info(std::string(axes)));
}

void write_image(const Path& path, const Image& image) { write_samples(path, image.info(), image.bytes()); }

AnyArray read_array(const Path& path, Type type, Home home) {
  if (!is_float(type)) throw InputError(fmt::format("read_array gives float32 or float64, not {}", name_of(type)));
  const auto file = std::make_shared<ImageFile>(path);
  if (home == Home::rows) return type == Type::float32 ? ImageFile::rows<float>(file) : ImageFile::rows<double>(file);
  return type == Type::float32 ? file->array<float>() : file->array<double>();
}

void write_array(const Path& path, const AnyArray& array) {
  if (!array.in_memory()) {
    return write_rows(path, array.type(), array.shape(),
                      [&](const RowSink& sink) { copy_rows(array.type(), array.shape(), array.rows(), sink); });
  }
  const auto size = static_cast<std::size_t>(array.size() * size_of(array.type()));
  write_samples(path, grid_info(array.type(), array.shape()),
                {static_cast<const std::byte*>(array.read_bytes()), size});
}

void write_rows(const Path& path, Type type, const Shape& shape, const std::function<void(const RowSink&)>& produce) {
  const ImageInfo info = grid_info(type, shape);
  const io::Format& format = format_to_write(path, info);
  if (format.write_header == nullptr)
    throw InputError(fmt::format("cannot write {} a few rows at a time; use .npy", path.string()));
  OutputFile file(path);
  format.write_header(file, info);
  double bytes = 0;
  produce([&](std::int64_t /*first_row*/, std::span<std::byte> cells) {
    file.write(cells);
    bytes += static_cast<double>(cells.size());
  });
  if (bytes != info.bytes())
    throw InputError(fmt::format("cannot write {}: it takes {} bytes, but got {}", path.string(), info.bytes(), bytes));
  file.commit();
}

ImageInfo read_grid_info(const Path& path) { return ImageFile(path).grid_info(); }

ImageInfo grid_info(Type type, const Shape& shape) {
  if (shape.size() > max_rank) throw InputError(fmt::format("a grid has 1 to 3 axes, unlike {}", to_string(shape)));
  return {.sample = sample_of(type), .shape = shape, .axes = space_axes(shape.size())};
}

ImageInfo array_info(Sample sample, const Shape& shape, std::string_view axes) {
  ImageInfo info{sample, shape};
  name_axes(info, axes);
  return info;
}

void require_writable(const Path& path, const ImageInfo& info) {
  format_to_write(path, info);
  OutputFile::require_creatable(path);
}

}  // namespace inspan
