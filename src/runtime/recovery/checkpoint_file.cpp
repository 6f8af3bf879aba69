#include "runtime/recovery/checkpoint_file.hpp"

#include <fmt/core.h>

#include <bit>
#include <ranges>

#include "base/hash.hpp"
#include "inspan/input_file.hpp"
#include "inspan/output_file.hpp"
#include "runtime/storage.hpp"

namespace inspan::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "INSPANCK";
constexpr std::int64_t version = 1;

class Writer {
 public:
  explicit Writer(const std::filesystem::path& path) : file_(path, OutputFile::Kind::checkpoint) {}

  void raw(std::span<const std::byte> bytes) {
    hash_.add(bytes);
    file_.write(bytes);
  }
  void number(std::int64_t value) { raw(std::as_bytes(std::span(&value, 1))); }
  template <class Items>
  void block(const Items& items) {
    const auto bytes = std::as_bytes(std::span(items));
    number(std::ssize(bytes));
    raw(bytes);
  }
  void settings(const Checkpoint::Settings& all) {
    number(std::ssize(all));
    for (const auto& [name, value] : all) block(name), block(value);
  }
  void commit() {
    const std::string sum = hash_.text();
    raw(std::as_bytes(std::span(sum)));
    file_.commit();
  }

 private:
  OutputFile file_;
  Hash hash_;
};

}  // namespace

void write_checkpoint(const std::filesystem::path& path, const Bookmark& bookmark, std::span<const std::byte> results,
                      const std::vector<AnyArray>& arrays, const Ranks& ranks) {
  if (!ranks.is_first()) {
    // The others ask for no rows, as often as the first asks for some.
    const RowSink ignore = [](std::int64_t, std::span<std::byte>) {};
    for (const AnyArray& array : arrays | std::views::filter(&AnyArray::spread))
      copy_rows(array.type(), array.shape(), [&](std::int64_t, std::span<std::byte>) { array.rows()(0, {}); }, ignore);
    return;
  }
  Writer out(path);
  out.raw(std::as_bytes(std::span(magic)));
  out.number(version);
  out.settings(bookmark.job);
  out.number(bookmark.task);
  out.settings(bookmark.task_settings);
  out.number(bookmark.run);
  out.settings(bookmark.run_settings);
  out.number(bookmark.steps);
  out.number(std::ssize(bookmark.probes));
  for (const std::vector<double>& series : bookmark.probes) out.block(series);
  out.number(1 + std::ssize(arrays));
  out.block(results);
  for (const AnyArray& array : arrays) {
    out.number(array.storage()->bytes());
    array.visit([&](std::int64_t /*first_row*/, std::span<const std::byte> cells) { out.raw(cells); });
  }
  out.commit();
}

class CheckpointFile::Reader : public InputFile {
 public:
  using InputFile::InputFile;

  void verify() const {
    constexpr std::int64_t piece_bytes = 1 << 20;
    const std::int64_t end = size() - static_cast<std::int64_t>(Hash::digits);
    Hash hash;
    std::vector<std::byte> piece;
    for (std::int64_t at = 0; at < end; at += piece_bytes) {
      piece.resize(std::min(piece_bytes, end - at));
      read_at(at, piece);
      hash.add(piece);
    }
    std::string sum(Hash::digits, ' ');
    if (end > 0) read_at(end, std::as_writable_bytes(std::span(sum)));
    if (sum != hash.text()) damaged();
  }

  std::int64_t number() {
    std::int64_t value = 0;
    read(std::as_writable_bytes(std::span(&value, 1)));
    if (value < 0) damaged();
    return value;
  }
  Block skip_block() {
    const std::int64_t bytes = number();
    const Block block{position(), bytes};
    skip(bytes);
    return block;
  }
  template <class Items>
  Items block() {
    const Block found = skip_block();
    Items items(found.bytes / sizeof(typename Items::value_type), 0);
    read_at(found.offset, std::as_writable_bytes(std::span(items)));
    return items;
  }
  Checkpoint::Settings settings() {
    Checkpoint::Settings all;
    for (std::int64_t left = number(); left > 0; --left) {
      const auto name = block<std::string>();
      all[name] = block<std::string>();
    }
    return all;
  }

  [[noreturn]] void damaged() const { fail("the checkpoint is damaged; remove it to start afresh"); }
};

CheckpointFile::CheckpointFile(const std::filesystem::path& path) : reader_(std::make_shared<Reader>(path)) {
  Reader& in = *reader_;
  if (!in.has_magic(magic)) in.fail("it is not a checkpoint; give the checkpoint another name");
  if (const std::int64_t found = in.number(); found != version)
    in.fail(fmt::format("its format is version {}, and this release reads up to {}; use a later one", found, version));
  in.verify();
  bookmark_ = {in.settings(), in.number(), in.settings(), in.number(), in.settings(), in.number()};
  for (std::int64_t left = in.number(); left > 0; --left) bookmark_.probes.push_back(in.block<std::vector<double>>());
  for (std::int64_t left = in.number(); left > 0; --left) blocks_.push_back(in.skip_block());
}

void CheckpointFile::require_size(std::size_t block, std::int64_t bytes) const {
  if (block >= blocks_.size() || blocks_[block].bytes != bytes) reader_->fail("its arrays are not this job's");
}

void CheckpointFile::restore_results(std::span<std::byte> results) const {
  require_size(0, std::ssize(results));
  reader_->read_at(blocks_[0].offset, results);
}

void CheckpointFile::restore_arrays(const std::vector<AnyArray>& arrays) const {
  for (std::size_t i = 0; i < arrays.size(); ++i) require_size(i + 1, arrays[i].storage()->bytes());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    AnyArray array = arrays[i];
    Storage& storage = *array.storage();
    const RowSource source = [reader = reader_, start = blocks_[i + 1].offset, row_bytes = storage.row_bytes()](
                                 std::int64_t first_row, std::span<std::byte> cells) {
      reader->read_at(start + first_row * row_bytes, cells);
    };
    if (!array.in_memory() || array.spread()) storage.set_source(source);
    if (array.in_memory()) source(0, std::span(static_cast<std::byte*>(array.write_bytes()), storage.bytes()));
  }
}

}  // namespace inspan::runtime
