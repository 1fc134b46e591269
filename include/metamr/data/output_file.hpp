#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace metamr {

/// A file being written. All calls are local and unbuffered, and throw Error with the path and the system's reason.
class OutputFile {
 public:
  enum class Mode : std::uint8_t {
    atomic,    ///< the path keeps its old content, even in a crash, until `commit` swaps in the whole new one
    in_place,  ///< others can read it as it grows
    append,    ///< in place, after what the file holds
  };

  /// A symbolic link is followed. A device or a pipe is always written in place.
  explicit OutputFile(const std::filesystem::path& path, Mode mode = Mode::atomic);
  static OutputFile standard_output();

  /// Throws if the path cannot be written, so that long work need not find out at its end. It changes nothing.
  static void check(const std::filesystem::path& path);

  /// Whether a write would replace content: the path is a regular file, not empty, and no standard stream's.
  static bool replaces_content(const std::filesystem::path& path);

  /// The absolute path of the file that a write reaches through any links, which need not exist yet.
  static std::filesystem::path destination(const std::filesystem::path& path);

  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&& other) noexcept;

  /// Without a commit, an atomic file leaves no trace. What a killed process left goes with the path's next write.
  ~OutputFile();

  void write(std::string_view bytes);

  /// Closes the file. An atomic one is on the disk, under its name, when this returns.
  void commit();

 private:
  class State;

  explicit OutputFile(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace metamr
