#include "files/text/encoding.hpp"

#include <iconv.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <utility>

#include "files/table/table.hpp"
#include "metamr/detail/files/excerpt.hpp"
#include "metamr/detail/files/unicode.hpp"

namespace metamr::detail {
namespace {

using Converter = std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)>;

Converter converter_from(const std::string& encoding) {
  iconv_t state = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(state) != -1) return {state, iconv_close};
  fail("the encoding ", excerpt(encoding), " is unknown; give --encoding a name that 'iconv -l' lists");
}

/// Moves what it can from `in` to the end of `out`, and returns 0, or why it stopped as an errno value.
/// An empty `in` ends the text, and brings out a letter that was held back in case an accent followed.
int convert(const Converter& converter, std::string& in, std::string& out) {
  char* from = in.empty() ? nullptr : in.data();
  std::size_t left = in.size();
  std::size_t room = 4 * left + 16;
  out.resize(out.size() + room);
  char* to = out.data() + out.size() - room;
  const int stop = iconv(converter.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1) ? errno : 0;
  out.resize(out.size() - room);
  in.erase(0, in.size() - left);
  return stop;
}

class Recoder {
 public:
  Recoder(std::string file, std::string encoding, ByteStream source)
      : file_(std::move(file)), encoding_(std::move(encoding)), source_(std::move(source)) {}

  Index read(std::span<char> to) {
    std::size_t done = 0;
    while (done < to.size() && (given_ < out_.size() || !ended_)) {
      if (given_ == out_.size()) refill();
      const std::size_t count = out_.copy(to.data() + done, to.size() - done, given_);
      given_ += count;
      done += count;
    }
    return static_cast<Index>(done);
  }

 private:
  void refill() {
    const std::size_t held = in_.size();
    in_.resize(held + stream_buffer_bytes);
    const Index count = source_(std::span{in_}.subspan(held));
    in_.resize(held + count);
    out_.clear();
    given_ = 0;
    ended_ = in_.empty();
    const int stop = convert(converter_, in_, out_);
    line_ += std::ranges::count(out_, '\n');
    if (stop == EILSEQ) {
      fail(file_, ", line ", line_, ": the text is not ", encoding_, "; name its encoding with --encoding");
    }
    if (count == 0 && stop == EINVAL) {
      fail(file_, ", line ", line_, ": the file is cut off within a character; copy it again");
    }
  }

  std::string file_;
  std::string encoding_;
  ByteStream source_;
  Converter converter_ = converter_from(encoding_);
  std::string in_;
  std::string out_;
  std::size_t given_ = 0;  // of `out_`
  Index line_ = 1;
  bool ended_ = false;
};

/// ICU's confidence, from 0 to 100, that the bytes are in this form of UTF-16. It judges by only 30 bytes, which may
/// all be of one name in another script, so this is the mean over such pieces.
Index confidence_in(std::string_view utf16, std::string_view bytes) {
  constexpr std::size_t judged_bytes = 30;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector{ucsdet_open(&status)};
  Index sum = 0;
  for (std::size_t at = 0; at < bytes.size(); at += judged_bytes) {
    const auto length = static_cast<std::int32_t>(std::min(judged_bytes, bytes.size() - at));
    ucsdet_setText(detector.getAlias(), &bytes[at], length, &status);
    std::int32_t count = 0;
    const UCharsetMatch** const matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
    for (const UCharsetMatch* match : std::span(matches, count)) {
      if (ucsdet_getName(match, &status) == utf16) sum += length * ucsdet_getConfidence(match, &status);
    }
  }
  return sum / std::max<Index>(std::ssize(bytes), 1);
}

}  // namespace

std::string encoding_of(std::string_view start, const std::string& given) {
  UErrorCode status = U_ZERO_ERROR;
  const char* const marked =
      ucnv_detectUnicodeSignature(start.data(), static_cast<std::int32_t>(start.size()), nullptr, &status);
  // Without the LE or BE in its name, iconv reads the mark and drops it.
  if (marked != nullptr) return std::string_view{marked} == "UTF-8" ? "" : std::string{marked}.substr(0, 6);
  if (!given.empty()) return given;
  constexpr Index least_confidence = 40;  // any bytes get 10, and three Latin letters or digits in a piece get this
  for (const char* utf16 : {"UTF-16LE", "UTF-16BE"}) {
    if (confidence_in(utf16, start) >= least_confidence) return utf16;
  }
  return "";
}

void recode(InputFile& file, const std::string& encoding) {
  if (encoding.empty()) return;
  file.add_filter([name = file.name(), encoding](ByteStream source) {
    return std::bind_front(&Recoder::read, std::make_shared<Recoder>(name, encoding, std::move(source)));
  });
}

std::optional<std::string> to_utf8(std::string_view text) {
  if (is_utf8(text)) return std::string{text};
  // Western words hardly have four accented letters in a row; those of other scripts do.
  const auto is_high = [](char c, bool /*wanted*/) { return static_cast<unsigned char>(c) >= 0x80; };
  if (std::search_n(text.begin(), text.end(), 4, true, is_high) != text.end()) return std::nullopt;
  thread_local const Converter western = converter_from("WINDOWS-1252");
  std::string in{text};
  std::string out;
  if (convert(western, in, out) != 0) return std::nullopt;
  return out;
}

void make_utf8(std::string& text, Index column) {
  if (is_utf8(text)) return;
  auto recoded = to_utf8(text);
  if (!recoded) {
    throw CellError{column, excerpt(text) + " is neither UTF-8 nor Western text; name the encoding with --encoding"};
  }
  text = *std::move(recoded);
}

}  // namespace metamr::detail
