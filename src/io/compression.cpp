#include "io/compression.hpp"

#define ZLIB_CONST
#include <bzlib.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "inspan/parallel.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

enum class Outcome : std::uint8_t { going, ended, damaged };

struct Gzip {
  z_stream stream{};
  bool open() { return inflateInit2(&stream, MAX_WBITS + 32) == Z_OK; }
  void close() { inflateEnd(&stream); }
  Outcome advance() {
    const int status = inflate(&stream, Z_NO_FLUSH);
    return status == Z_STREAM_END ? Outcome::ended : status == Z_OK ? Outcome::going : Outcome::damaged;
  }
};

struct Bzip2 {
  bz_stream stream{};
  bool open() { return BZ2_bzDecompressInit(&stream, 0, 0) == BZ_OK; }
  void close() { BZ2_bzDecompressEnd(&stream); }
  Outcome advance() {
    const int status = BZ2_bzDecompress(&stream);
    return status == BZ_STREAM_END ? Outcome::ended : status == BZ_OK ? Outcome::going : Outcome::damaged;
  }
};

template <class Codec>
class Streams final : public Decompressor {
 public:
  explicit Streams(const InputFile& file) : file_(file), offset_(file.position()) {}
  ~Streams() override { close(); }
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  void read(std::span<std::byte> bytes) override {
    while (!bytes.empty()) {
      if (!std::exchange(open_, true) && !codec_.open()) throw std::bad_alloc();
      bytes = bytes.subspan(advance(bytes));
    }
  }

  void finish() override {
    std::array<std::byte, 1> extra{};
    while (open_ && advance(extra) == 0) continue;
  }

 private:
  void close() {
    if (std::exchange(open_, false)) codec_.close();
  }

  std::size_t advance(std::span<std::byte> bytes) {
    auto& stream = codec_.stream;
    const bool drained = stream.avail_in == 0 && offset_ == file_.size();
    if (stream.avail_in == 0 && !drained) {
      stored_.resize(std::min<std::int64_t>(file_.size() - offset_, 1 << 16));
      file_.read_at(offset_, stored_);
      offset_ += std::ssize(stored_);
      stream.next_in = reinterpret_cast<decltype(stream.next_in)>(stored_.data());
      stream.avail_in = stored_.size();
    }
    const std::size_t room = std::min<std::size_t>(bytes.size(), 1 << 24);
    stream.next_out = reinterpret_cast<decltype(stream.next_out)>(bytes.data());
    stream.avail_out = room;
    const Outcome outcome = codec_.advance();
    const std::size_t made = room - stream.avail_out;
    if (outcome != Outcome::ended && drained && made == 0) file_.fail("the file is truncated");
    if (outcome == Outcome::damaged) file_.fail("its compressed data is damaged");
    if (outcome == Outcome::ended) close();
    return made;
  }

  const InputFile& file_;
  std::int64_t offset_;
  std::vector<std::byte> stored_;
  Codec codec_;
  bool open_ = false;
};

/// It ends on a whole byte, so that another can follow.
std::vector<std::byte> deflated(std::span<const std::byte> block, int strategy) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL - 1, strategy) != Z_OK)
    throw std::bad_alloc();
  std::vector<std::byte> packed(deflateBound(&stream, block.size()) + 16);
  stream.next_in = reinterpret_cast<const Bytef*>(block.data());
  stream.avail_in = block.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_SYNC_FLUSH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

constexpr std::int64_t block_bytes = 128 << 10, blocks_at_once = 64;

}  // namespace

void Decompressor::skip(std::int64_t bytes) {
  for (std::vector<std::byte> unused; bytes > 0; bytes -= std::ssize(unused)) {
    unused.resize(std::min<std::int64_t>(bytes, 1 << 16));
    read(unused);
  }
}

std::unique_ptr<Decompressor> decompress(const InputFile& file, Compression compression) {
  if (compression == Compression::bzip2) return std::make_unique<Streams<Bzip2>>(file);
  return std::make_unique<Streams<Gzip>>(file);
}

Deflater::Deflater(Frame frame, std::function<void(std::span<const std::byte>)> output)
    : frame_(frame), output_(std::move(output)), checksum_(frame == Frame::gzip ? 0 : 1) {
  using namespace std::string_view_literals;
  output_(bytes_of(frame == Frame::gzip ? "\x1f\x8b\x08\0\0\0\0\0\x04\x03"sv : "\x78\x01"sv));
}

void Deflater::append(std::span<const std::byte> bytes) {
  for (std::size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
    size = std::min<std::size_t>(bytes.size(), block_bytes * blocks_at_once);
    compress(bytes.first(size));
  }
}

void Deflater::compress(std::span<const std::byte> bytes) {
  const bool gzip = frame_ == Frame::gzip;
  struct Block {
    std::vector<std::byte> packed;
    uLong checksum;
    std::int64_t size;
  };
  std::vector<Block> blocks((bytes.size() + block_bytes - 1) / block_bytes);
  in_parallel(std::ssize(blocks), [&](std::int64_t i) {
    const auto block = bytes.subspan(i * block_bytes, std::min(block_bytes, std::ssize(bytes) - i * block_bytes));
    const auto* data = reinterpret_cast<const Bytef*>(block.data());
    blocks[i] = {deflated(block, gzip ? Z_DEFAULT_STRATEGY : Z_RLE),
                 gzip ? crc32(0, data, block.size()) : adler32(1, data, block.size()), std::ssize(block)};
  });
  for (const Block& block : blocks) {
    output_(block.packed);
    checksum_ = (gzip ? crc32_combine : adler32_combine)(checksum_, block.checksum, block.size);
    length_ += block.size;
  }
}

void Deflater::finish() {
  // An empty last block.
  std::string end{3, 0};
  if (frame_ == Frame::gzip) {
    end += as_text(std::array{checksum_, length_}.data(), 8);
  } else {
    for (const int shift : {24, 16, 8, 0}) end += static_cast<char>(checksum_ >> shift);
  }
  output_(bytes_of(end));
}

}  // namespace inspan::io
