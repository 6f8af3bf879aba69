#include <fmt/core.h>

#include <future>

#include "commands.hpp"
#include "inspan/error.hpp"
#include "job.hpp"

namespace inspan::cli {
namespace {

namespace fs = std::filesystem;

/// The folder that receives the results under their inputs' names, or nothing if the output is one result.
Path output_folder(const DenoiseCommand& command) {
  const Path& output = command.job.output;
  std::error_code absent;
  if (command.inputs.size() == 1 && fs::is_directory(command.inputs[0], absent)) return {};
  if (!output.has_filename() || fs::is_directory(output, absent)) return output;
  if (command.inputs.size() == 1) return {};
  if (output.has_extension() && output.extension() == command.inputs.front().extension()) {
    throw InputError(
        fmt::format("with several inputs the output is a folder, but {} looks like a file; "
                    "choose another name, or end it with /",
                    output.string()));
  }
  return output;
}

/// A folder's name ends with a slash.
Path name_of(const Path& input) {
  std::error_code absent;
  return fs::is_directory(input, absent) ? fs::canonical(input, absent).filename() / "" : input.filename();
}

template <class Action>
auto naming_the_input(const Path& input, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with("cannot ")) throw;
    throw InputError(fmt::format("{}: {}", input.string(), error.what()));
  }
}

/// Keeps one input open, and decodes the next while that is being denoised.
class Inputs {
 public:
  explicit Inputs(const DenoiseCommand& command) : command_(command) {}

  const ImageStore& open(const Path& path) {
    if (!open_ || open_->files()[0] != path) open_ = ImageStore::open(path, command_.reading);
    return *open_;
  }

  ImageStore take(const Path& path) {
    if (next_.valid() && path == command_.inputs[place_]) open_ = next_.get();
    ImageStore store = open(path);
    open_.reset();
    while (command_.inputs[place_++] != path) continue;
    if (place_ < command_.inputs.size())
      next_ = std::async(std::launch::async, &Inputs::load, this, command_.inputs[place_]);
    return store;
  }

 private:
  ImageStore load(const Path& path) const {
    constexpr double most_bytes = 256e6;
    ImageStore store = ImageStore::open(path, command_.reading);
    if (command_.job.memory_bytes == 0 && store.info().bytes() < std::min(most_bytes, free_memory() / 16)) store.load();
    return store;
  }

  const DenoiseCommand& command_;
  std::optional<ImageStore> open_;
  std::size_t place_ = 0;
  std::future<ImageStore> next_;
};

Item item_for(const ImageStore& store, const Path& output, const DenoiseOptions& options) {
  Item item{.input = store.files()[0],
            .output = output,
            .info = store.info(),
            .also_read = store.files(),
            .remark = store.remark()};
  const ImageInfo result = naming_the_input(item.input, [&] { return denoised_info(item.info, options); });
  if (!output.empty()) {
    item.also_written = files_written(output, result);
    std::erase(item.also_written, output);
    item.not_kept = not_kept(output, result);
  }
  // A large batch would otherwise hold every file's metadata.
  item.info.metadata = {};
  item.info.colour_profile = {};
  item.info.description = {};
  return item;
}

}  // namespace

void run(const DenoiseCommand& command) {
  const JobFlags& job = command.job;
  if (job.output.empty() && !job.explain) throw InputError("denoise needs -o OUT, to hold the result");
  if (!job.compare.empty() && command.inputs.size() > 1) throw InputError("--compare draws one input; give only one");
  DenoiseOptions options = command.options;
  options.precision = job.precision;
  options.compare = job.compare;
  if (!job.mask.empty()) options.mask = ImageStore::open(job.mask);

  const Path folder = output_folder(command);
  Inputs inputs(command);
  std::vector<Item> items;
  for (const Path& input : command.inputs)
    items.push_back(item_for(inputs.open(input), folder.empty() ? job.output : folder / name_of(input), options));

  const auto explain = [&](Team& team, const Item& item) {
    return naming_the_input(item.input, [&] { return explain_denoise(team, inputs.open(item.input), options); });
  };
  const auto result = [&](const Item& item) { return denoised_info(inputs.open(item.input).info(), options); };
  const auto solve = [&](Team& team, const Item& item, const Checkpoint& checkpoint) {
    options.checkpoint = checkpoint;
    return naming_the_input(item.input, [&] { return denoise(team, inputs.take(item.input), item.output, options); });
  };
  run_job(job, std::move(items), {explain, result, solve}, folder);
}

}  // namespace inspan::cli
