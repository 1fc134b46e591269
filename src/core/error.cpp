#include "metamr/core/error.hpp"

#include <exception>
#include <new>

namespace metamr::detail {

TextPiece::TextPiece(const char* words)
    : value(words), write([](std::ostream& out, const void* erased) { out << static_cast<const char*>(erased); }) {}

TextPiece::TextPiece(std::ios_base& (*manipulator)(std::ios_base&))
    : value(reinterpret_cast<const void*>(manipulator)), write([](std::ostream& out, const void* erased) {
        out << reinterpret_cast<decltype(manipulator)>(const_cast<void*>(erased));
      }) {}

std::string text_from(std::initializer_list<TextPiece> pieces) {
  std::ostringstream out;
  for (const TextPiece& piece : pieces) piece.write(out, piece.value);
  return std::move(out).str();
}

void fail_from(std::initializer_list<TextPiece> pieces) { throw Error(text_from(pieces)); }

void MisfitEmit::explain(View<const Shape> parts, Index columns) const {
  std::string shapes;
  for (const Shape& part : parts)
    shapes += text(shapes.empty() ? "" : ", ", part.keys, part.keys == 1 ? " key" : " keys", " of width ", part.width);
  fail(what(), parts.size() == 1 ? ". The reduce has " : ". The reduce's parts have ", shapes,
       columns > 0 ? text("; the rows have width ", columns) : "");
}

void throw_on(Fault fault) {
  switch (fault) {
    case Fault::none:
      return;
    case Fault::key_out_of_range:
      throw MisfitEmit{
          "a map emitted a key outside its table: keys run from 0 to one less than the reduce's key count"};
    case Fault::unequal_lengths:
      fail(
          "a row expression has operands of different lengths: check the state's size against the data's columns, "
          "and that the key of any one_hot is a whole number within its row");
    case Fault::wrong_width:
      throw MisfitEmit{"a map emitted a row in which some operand's length is not the reduce's width"};
    case Fault::foreign_pattern:
      fail("a map emitted a sparse row that is no expression of its record's features");
    case Fault::dense_emit:
      fail("a map on sparse rows emitted a dense row of over ", widest_dense_emit, " columns: emit a sparse one");
    case Fault::state_not_attached:
      fail("a map asked for a row's state, but no PerRecord is attached: give the job what PerRecord::attach returns");
    case Fault::state_of_another_type:
      fail("a map asked for a row's state as another type than its PerRecord holds");
    case Fault::state_of_another_width:
      fail("a matrix map asked for a row's state, but its PerRecord does not hold one value for each score");
    case Fault::wrong_weights:
      fail(
          "a matrix map emitted a row that is not one weight for each score, or the one_hot of a key that is no "
          "whole number from 0 to one less than the scores' count");
    case Fault::no_class_number:
      fail(
          "a matrix map emitted the one_hot of a float, but its rows do not have one target that is a class's number: "
          "use row.targets for targets that are one-hot already, or cast another key to an integer");
    case Fault::overwritten_operand:
      fail("a matrix map assigned a product to the row that it multiplies: emit it, and assign team.weights()");
    case Fault::square_overflows:
      fail("a matrix map's distance or sum of squares is too large for its type: rescale the rows, or use doubles");
  }
}

std::string current_cause() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "out of host memory";
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

}  // namespace metamr::detail
