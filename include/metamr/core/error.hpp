#pragma once

#include <cstddef>
#include <initializer_list>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "metamr/core/view.hpp"

namespace metamr {
namespace detail {
class Exchange;
}  // namespace detail

/// The base of everything the library throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A level could not allocate what was asked for.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A failure of one rank, thrown alike on every rank of a level. Of several failing ranks it names the lowest.
class RankError : public Error {
 public:
  int rank() const noexcept { return rank_; }
  const char* cause() const noexcept { return cause_.what(); }

 private:
  friend class detail::Exchange;

  RankError(int rank, const std::string& cause, const detail::Exchange* audience)
      : Error("rank " + std::to_string(rank) + ": " + cause), rank_(rank), cause_(cause), audience_(audience) {}

  int rank_;
  std::runtime_error cause_;  // copies without throwing, unlike a string
  const detail::Exchange* audience_;
};

namespace detail {

/// A value of any type that can be streamed, so that the stream around it is compiled once.
struct TextPiece {
  template <class Value>
  explicit TextPiece(const Value& typed)
      : value(&typed),
        write([](std::ostream& out, const void* erased) { out << *static_cast<const Value*>(erased); }) {}

  /// For literals of any length.
  explicit TextPiece(const char* words);
  explicit TextPiece(std::ios_base& (*manipulator)(std::ios_base&));

  const void* value;
  void (*write)(std::ostream& out, const void* value);
};

std::string text_from(std::initializer_list<TextPiece> pieces);
[[noreturn]] void fail_from(std::initializer_list<TextPiece> pieces);

template <class... Pieces>
std::string text(const Pieces&... pieces) {
  return text_from({TextPiece{pieces}...});
}

/// Throws an Error whose message is the pieces, streamed one after another.
template <class... Pieces>
[[noreturn]] void fail(const Pieces&... pieces) {
  fail_from({TextPiece{pieces}...});
}

/// A misuse that a map commits where nothing can be thrown. The level throws for it afterwards.
enum class Fault : int {
  none,
  key_out_of_range,
  wrong_width,
  unequal_lengths,
  foreign_pattern,
  dense_emit,
  state_not_attached,
  state_of_another_type,
  state_of_another_width,
  wrong_weights,
  no_class_number,
  overwritten_operand,
  square_overflows
};

/// A wider dense row for each record would cost what sparse rows are there to save, and a GPU team a table that wide.
inline constexpr int widest_dense_emit = 4096;

/// Where a GPU's kernels report.
struct FaultBox {
  int fault;
  alignas(256) std::byte spare[1 << 20];  ///< stands in for a record's state that a map asked for wrongly
};

/// A key or a width that does not fit the reduce. A team keeps no numbers, so the job adds those that it knows.
class MisfitEmit : public Error {
 public:
  using Error::Error;

  /// `columns` is 0 unless the records are rows.
  [[noreturn]] void explain(View<const Shape> parts, Index columns) const;
};

/// Does nothing for Fault::none.
void throw_on(Fault fault);

/// The message of the exception being handled, whatever its type.
std::string current_cause();

}  // namespace detail
}  // namespace metamr
