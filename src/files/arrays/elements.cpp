#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "files/arrays/array_table.hpp"
#include "files/text/encoding.hpp"

namespace metamr::detail {
namespace {

/// IEEE binary16.
struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) {
      size = fraction == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
    }
    return (bits >> 15) != 0 ? -size : size;
  }
};

/// The upper half of a float.
struct BrainFloat {
  std::uint16_t bits;

  explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
};

template <class Stored, bool Swap>
void decode(const char* from, Index stride, std::span<double> to) {
  const auto decode_all = [&](Index step) {
    for (Index i = 0; i < std::ssize(to); ++i) {
      std::array<char, sizeof(Stored)> bytes{};
      std::copy_n(from + i * step, bytes.size(), bytes.begin());
      if constexpr (Swap) std::reverse(bytes.begin(), bytes.end());
      to[i] = static_cast<double>(std::bit_cast<Stored>(bytes));
    }
  };
  // A constant step lets the loop use vector instructions.
  stride == Index{sizeof(Stored)} ? decode_all(sizeof(Stored)) : decode_all(stride);
}

/// The decoder of the first of these types that has the right size.
template <class Stored, class... Others>
Decoder decoder_among(ElementType type) {
  if (type.bytes == Index{sizeof(Stored)}) {
    return type.big_endian == (std::endian::native == std::endian::big) ? decode<Stored, false> : decode<Stored, true>;
  }
  if constexpr (sizeof...(Others) > 0) return decoder_among<Others...>(type);
  return nullptr;
}

}  // namespace

Decoder decoder_for(ElementType type) {
  if (type.kind == 'f') return decoder_among<Half, float, double>(type);
  if (type.kind == 'B') return decoder_among<BrainFloat>(type);
  if (type.kind == 'i') return decoder_among<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(type);
  if (type.kind == 'u') return decoder_among<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type);
  return type.kind == 'b' ? decoder_among<std::uint8_t>(type) : nullptr;
}

std::string decode_text(ElementType type, const char* from) {
  if (type.kind == 'S') return {from, std::find(from, from + type.bytes, '\0')};
  const Decoder decode_letter = decoder_for({'u', 4, type.big_endian});
  icu::UnicodeString letters;
  for (Index at = 0; at < type.bytes; at += 4) {
    double letter = 0;
    decode_letter(from + at, 4, {&letter, 1});
    if (letter == 0) break;
    letters.append(static_cast<UChar32>(letter <= 0x10ffff ? letter : 0xfffd));
  }
  std::string text;
  return letters.toUTF8String(text);
}

void check_stored_label(std::string& label, Index column) {
  if (label.empty()) throw CellError{column, "the label is empty; give the row one, or remove it"};
  make_utf8(label, column);
}

}  // namespace metamr::detail
