#include "iterate/checkpoint/held_copy.hpp"

#include <cstring>
#include <utility>

#include "core/frames.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::detail {
namespace {

/// The frames of one tensor, in their order.
enum TensorPart : Index { tensor_name, tensor_type, tensor_length, tensor_bytes };

void pack(std::string& frames, const std::string& name, const Tensor& tensor) {
  const auto append = [&](TensorPart part, std::string_view bytes) {
    append_frame(frames, part, [&](std::string& to) { to += bytes; });
  };
  append(tensor_name, name);
  append(tensor_type, tensor.dtype);
  for (const Index& length : tensor.shape)
    append(tensor_length, {reinterpret_cast<const char*>(&length), sizeof length});
  append(tensor_bytes, tensor.bytes);
}

void unpack(std::string_view frames, TensorFile& file) {
  std::string name;
  Tensor tensor;
  for_each_frame(frames, [&](Index part, std::string_view bytes) {
    if (part == tensor_name) name = bytes;
    if (part == tensor_type) tensor.dtype = bytes;
    if (part == tensor_length) std::memcpy(&tensor.shape.emplace_back(), bytes.data(), sizeof(Index));
    if (part != tensor_bytes) return;
    tensor.bytes = bytes;
    file.tensors[name] = std::exchange(tensor, {});
  });
}

/// One frame, numbered by the bytes of a record: which records this rank holds, and then their state.
std::string own_records(const Level& level, const Kept& kept) {
  std::string frame;
  append_frame(frame, kept.record_bytes, [&](std::string& to) {
    const View<std::byte> state = kept.bytes();
    to.append(reinterpret_cast<const char*>(&*kept.holding), sizeof(Holding)).append(state.size(), '\0');
    if (!state.empty()) level.backend().copy(to.data() + to.size() - state.size(), state.data(), state.size());
    level.fence();
  });
  return frame;
}

}  // namespace

HeldCopy::HeldCopy(const Level& level, HeldLoops& held, const std::vector<Setting>& settings, const Fingerprint& data)
    : level_(level), held_(held) {
  std::string description = text(data.records, ' ', data.columns, ' ', data.value_bytes, ' ', data.hash);
  for (const Setting& setting : settings) description += '\n' + setting.name + '=' + setting.text;
  broadcast(level, description);
  fit_ = held.name_fit(description);
  if (has_begun()) earlier_ = *held.find(fit_);
}

void HeldCopy::begin() {
  if (!has_begun()) held_.add(fit_);
}

void HeldCopy::put_into(TensorFile& file) const {
  for (const auto& loop : earlier_) unpack(loop->shared, file);
}

// A loop with such state has not ended, so it is the last.
bool HeldCopy::has_records(const std::string& stage, const Kept& kept) const {
  return ends_with(stage) && earlier_.back()->records.contains(kept.name);
}

void HeldCopy::put_records_into(std::string& all, const Kept& kept) const {
  std::string frames;
  gather_in_order(level_, earlier_.back()->records.at(kept.name), [&](std::string_view piece) { frames += piece; });
  for_each_frame(frames, [&](Index size, std::string_view bytes) {
    Holding holding;
    std::memcpy(static_cast<void*>(&holding), bytes.data(), sizeof holding);
    for (Index i = 0; i < holding.count; ++i) {
      const Index place = holding.index_of(i) * size;
      if (size != kept.record_bytes || place + size > std::ssize(all)) {
        fail("'", kept.name, "' has changed its width or its records since a rank was lost");
      }
      bytes.copy(all.data() + place, size, sizeof holding + i * size);
    }
  });
}

void HeldCopy::hold(HeldLoop loop, const std::vector<Kept>& state, const TensorFile& file, const std::string& prefix) {
  for (const Kept& kept : state) {
    if (kept.holding && kept.shard_restored == nullptr) loop.records[kept.name] = own_records(level_, kept);
    if (level_.rank() != 0) continue;
    const std::string name = prefix + kept.name;
    const Tensor empty{std::string{kept.dtype}, {0}, {}};
    pack(loop.shared, name, kept.holding ? empty : file.tensors.at(name));
  }
  broadcast(level_, loop.shared);
  held_.hold(fit_, std::move(loop));
}

}  // namespace metamr::detail
