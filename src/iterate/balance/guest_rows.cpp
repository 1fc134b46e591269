#include "iterate/balance/guest_rows.hpp"

#include <algorithm>
#include <type_traits>

#include "core/data_memory.hpp"

namespace metamr::detail {
namespace {

/// Calls `work` on the rows, if there are any.
template <class Variant, class Work>
void on_rows(Variant& rows, const Work& work) {
  std::visit(
      [&](auto& typed) {
        if constexpr (!std::is_same_v<std::remove_cvref_t<decltype(typed)>, std::monostate>) work(typed);
      },
      rows);
}

template <class T>
MatrixView<const std::byte> run_of(const T* values, Index count) {
  return as_bytes(MatrixView<const T>{values, 1, values != nullptr ? count : 0});
}

class Packer {
 public:
  Packer(const Level& level, PackedRows& packed) : level_(level), packed_(packed) {
    packed.copies.resize(Manifest::sections);
  }

  /// Adds a part of a section, of `all_bytes` in all. It is used where it lies if it is the whole, and `lasts`.
  void add(int section, MatrixView<const std::byte> part, Index all_bytes, bool lasts = true) {
    const Index bytes = part.rows() * part.columns();
    if (bytes == 0) return;
    Index& done = packed_.manifest.bytes[section];
    if (lasts && level_.space() == Space::host && bytes == all_bytes && part.stride() == part.columns()) {
      packed_.sections[section] = {part.data(), bytes};
    } else {
      std::vector<std::byte>& copy = packed_.copies[section];
      copy.resize(all_bytes);
      if (part.stride() == part.columns()) {
        level_.backend().copy(copy.data() + done, part.data(), bytes);
      } else {
        level_.backend().copy_rows({copy.data() + done, part.rows(), part.columns()}, part);
      }
      packed_.sections[section] = {copy.data(), all_bytes};
    }
    done += bytes;
  }

  void add(int section, MatrixView<const std::byte> whole) { add(section, whole, whole.rows() * whole.columns()); }

  template <class T>
  void add_features(const Rows<T>& rows) {
    for_each_block(level_, rows, [&](const Rows<T>& part) {
      add(Manifest::features, as_bytes(part.x), rows.size() * rows.x.columns() * Index{sizeof(T)}, !rows.streams());
    });
  }

  template <class T>
  void add_features(const SparseRows<T>& rows) {
    const Index bytes = (rows.size() + 1) * Index{sizeof(Index)};
    packed_.sections[Manifest::offsets] = {reinterpret_cast<const std::byte*>(rows.x.parts().host_offsets), bytes};
    packed_.manifest.bytes[Manifest::offsets] = bytes;
    for_each_block(level_, rows, [&](const SparseRows<T>& part) {
      const auto& parts = part.x.parts();
      const Index first = parts.host_offsets[0] - parts.first_entry;
      add(Manifest::features, run_of(parts.values + first, part.x.stored()), rows.x.stored() * Index{sizeof(T)},
          !rows.streams());
      add(Manifest::indices, run_of(parts.indices + first, part.x.stored()),
          rows.x.stored() * Index{sizeof(ColumnIndex)}, !rows.streams());
    });
  }

 private:
  const Level& level_;
  PackedRows& packed_;
};

}  // namespace

PackedRows pack(const Level& level, const AnyRows& rows, Extent part) {
  PackedRows packed;
  on_rows(rows, [&](const auto& all) {
    const auto run = all.slice(part);
    packed.manifest = {run.size(),     run.shard_index, run.first_position,
                       run.index_step, run.x.columns(), run.y.columns()};
    Packer packer{level, packed};
    packer.add_features(run);
    packer.add(Manifest::targets, as_bytes(run.y));
    packer.add(Manifest::weights, run_of(run.weights, run.size()));
  });
  level.fence();
  return packed;
}

AnyRows unpack(AnyRows like, const Manifest& manifest, const SectionAddresses& sections, const std::byte* host_offsets,
               std::byte* state) {
  on_rows(like, [&]<class T, class Matrix>(Rows<T, Matrix>& typed) {
    const auto values = [&](int section) { return reinterpret_cast<const T*>(sections[section]); };
    Matrix x;
    if constexpr (is_rows<Rows<T, Matrix>>) {
      x = {values(Manifest::features), manifest.rows, manifest.columns};
    } else {
      const auto* const offsets = reinterpret_cast<const Index*>(host_offsets);
      x = {{reinterpret_cast<const Index*>(sections[Manifest::offsets]),
            reinterpret_cast<const ColumnIndex*>(sections[Manifest::indices]), values(Manifest::features), offsets[0],
            offsets},
           manifest.rows,
           manifest.columns};
    }
    typed = {.x = x,
             .y = {values(Manifest::targets), manifest.rows, manifest.target_columns},
             .weights = values(Manifest::weights),
             .shard_index = manifest.shard_index,
             .first_position = manifest.first_position,
             .index_step = manifest.index_step,
             .state = {state, typed.state.record_bytes, manifest.first_position, nullptr, typed.state.space,
                       typed.state.guard}};
  });
  return like;
}

bool streams(const AnyRows& rows) {
  bool does = false;
  on_rows(rows, [&](const auto& typed) { does = typed.streams(); });
  return does;
}

Index bytes_of(const AnyRows& rows) {
  Index bytes = 0;
  on_rows(rows, [&]<class T, class Matrix>(const Rows<T, Matrix>& typed) {
    constexpr Index size = sizeof(T);
    bytes = typed.size() * ((typed.y.columns() + (typed.weights != nullptr ? 1 : 0)) * size + typed.state.record_bytes);
    if constexpr (is_rows<Rows<T, Matrix>>) {
      bytes += typed.size() * typed.x.columns() * size;
    } else {
      bytes += typed.size() * Index{sizeof(Index)} + typed.x.stored() * (size + Index{sizeof(ColumnIndex)});
    }
  });
  return bytes;
}

View<std::byte> state_of(const AnyRows& rows, Extent part) {
  View<std::byte> state;
  on_rows(rows, [&](const auto& typed) {
    state = {typed.state.at(typed.first_position + part.first), part.count * typed.state.record_bytes};
  });
  return state;
}

StateHome* state_home_of(const AnyRows& rows) {
  StateHome* home = nullptr;
  on_rows(rows, [&](const auto& typed) { home = typed.state.home; });
  return home;
}

GuestRows::GuestRows(const Level& level, const AnyRows& own, const Manifest& manifest, Index first_in_shard)
    : manifest_(manifest), first_in_shard_(first_in_shard), rows_(own) {
  for (int section = 0; section < Manifest::sections; ++section) {
    sections_[section] = resident_memory(level, manifest.bytes[section]);
    if (level.space() == Space::device) staged_[section].resize(manifest.bytes[section]);
  }
  on_rows(rows_, [&](const auto& typed) {
    state_ = {level, manifest.rows * typed.state.record_bytes, Allocation::uninitialised};
  });
}

View<std::byte> GuestRows::inbox(int section) {
  return {staged_[section].empty() ? sections_[section].get() : staged_[section].data(), manifest_.bytes[section]};
}

void GuestRows::land(const Level& level) {
  for (int section = 0; section < Manifest::sections; ++section) {
    if (staged_[section].empty()) continue;
    level.backend().copy(sections_[section].get(), staged_[section].data(), manifest_.bytes[section]);
    level.fence();
    if (section != Manifest::offsets) staged_[section] = std::vector<std::byte>{};
  }
  SectionAddresses addresses{};
  std::ranges::transform(sections_, addresses.begin(), [](const auto& section) { return section.get(); });
  rows_ = unpack(rows_, manifest_, addresses, inbox(Manifest::offsets).data(), state_.data());
}

}  // namespace metamr::detail
