// A kernel's view of its arrays. Unlike a device's, it checks every index.
#pragma once
#include <stddef.h>

namespace fake {
constexpr int MAX_RANK = 64;

struct Layout {
  char* data;
  ptrdiff_t size, rank, shape[MAX_RANK], strides[MAX_RANK];
};

struct OutOfBounds {};

inline ptrdiff_t checked(ptrdiff_t index, ptrdiff_t length) {
  if (index < 0 || index >= length) throw OutOfBounds();
  return index;
}

template <class T, int Rank = 0> class Array {
 public:
  static const int ndim = Rank;
  explicit Array(const Layout& layout) : layout(layout) {}

  ptrdiff_t size() const { return layout.size; }
  const ptrdiff_t* shape() const { return layout.shape; }
  const ptrdiff_t* strides() const { return layout.strides; }

  T& operator[](ptrdiff_t position) const {
    char* entry = layout.data;
    if (layout.rank) checked(position, layout.size);
    for (int axis = layout.rank - 1; axis >= 0; position /= layout.shape[axis--])
      entry += position % layout.shape[axis] * layout.strides[axis];
    return *reinterpret_cast<T*>(entry);
  }

  template <class Int, int Count> T& operator[](const Int (&coordinates)[Count]) const {
    static_assert(Count == Rank, "one coordinate for each axis");
    char* entry = layout.data;
    for (int axis = 0; axis < Rank; axis++)
      entry += checked(coordinates[axis], layout.shape[axis]) * layout.strides[axis];
    return *reinterpret_cast<T*>(entry);
  }

 private:
  const Layout& layout;
};

// The kernel's `_ind`.
class Indexer {
 public:
  Indexer(const Layout& layout, ptrdiff_t position) : layout(layout) {
    for (int axis = layout.rank - 1; axis >= 0; position /= layout.shape[axis--])
      coordinates[axis] = position % layout.shape[axis];
  }
  ptrdiff_t size() const { return layout.size; }
  const ptrdiff_t* get() const { return coordinates; }

 private:
  const Layout& layout;
  ptrdiff_t coordinates[MAX_RANK];
};

// Gives each element a thread of its own. False if one of them left its array.
template <class Thread> bool run(Thread thread, const Layout* layouts, const ptrdiff_t* order) {
  try {
    for (ptrdiff_t turn = 0; turn < layouts[0].size; turn++) thread(layouts, order[turn]);
  } catch (OutOfBounds) {
    return false;
  }
  return true;
}
}  // namespace fake
