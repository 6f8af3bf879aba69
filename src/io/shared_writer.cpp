#include "inspan/shared_writer.hpp"

#include <fmt/format.h>

#include "inspan/error.hpp"
#include "io/folder.hpp"
#include "io/format.hpp"
#include "io/text.hpp"

namespace inspan {
namespace {

bool is_npy(const io::Path& path, const ImageInfo& info) {
  return !io::is_folder_output(path, info) && io::has_extension(path, ".npy");
}

}  // namespace

SharedWriter::SharedWriter(Ranks ranks, io::Path path, ImageInfo info)
    : ranks_(std::move(ranks)), path_(std::move(path)), info_(std::move(info)) {
  ranks_.together([&] {
    const std::string header = io::npy_header(info_);
    header_bytes_ = std::ssize(header);
    std::string draft;
    if (ranks_.is_first()) {
      require_writable(path_, info_);
      const io::Path name = path_.has_filename() ? path_ : path_.parent_path();
      draft = file_.emplace(is_npy(path_, info_) ? path_ : io::Path(name.native() + ".npy.draft")).draft();
      if (draft.empty())
        throw InputError(fmt::format("cannot write {}: ranks need a file, not a pipe or a device", path_.string()));
      file_->write(io::bytes_of(header));
    }
    draft.resize(ranks_.from_first(draft.size()));
    ranks_.broadcast_bytes(std::as_writable_bytes(std::span(draft)));
    if (!ranks_.is_first()) file_.emplace(path_, draft);
  });
}

void SharedWriter::write(std::int64_t offset, std::span<const std::byte> samples) {
  file_.value().write_at(header_bytes_ + offset, samples);
}

void SharedWriter::write(const Shape& first, const Image& from, const Region& region) {
  io::each_run(from, region, info_, first, [&](std::int64_t offset, auto samples) { write(offset, samples); });
}

void SharedWriter::commit() {
  ranks_.together([&] {
    if (!ranks_.is_first()) file_.value().commit();
    ranks_.meet();
    if (ranks_.is_first() && is_npy(path_, info_)) {
      file_.value().commit();
    } else if (ranks_.is_first()) {
      ImageWriter writer(path_, info_);
      const Shape line(
          info_.shape.begin() + static_cast<std::ptrdiff_t>(std::min(info_.axes.find('x'), info_.shape.size() - 1)),
          info_.shape.end());
      const std::int64_t line_bytes = cell_count(line) * size_of(info_.sample),
                         total = cell_count(info_.shape) * size_of(info_.sample);
      std::vector<std::byte> lines;
      for (std::int64_t done = 0; done < total; done += std::ssize(lines)) {
        lines.resize(std::min(((8 << 20) / line_bytes + 1) * line_bytes, total - done));
        if (file_.value().read_at(header_bytes_ + done, lines) != std::ssize(lines))
          throw Error(fmt::format("cannot write {}: some ranks' rows are missing", path_.string()));
        writer.append(lines);
      }
      writer.commit();
    }
    file_.reset();
    ranks_.meet();
  });
}

}  // namespace inspan
