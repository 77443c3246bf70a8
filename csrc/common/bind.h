// Exposes a kernel to Python as a function of tensors, numbers and None, without linking torch.
#pragma once

#include <pybind11/pybind11.h>

#include <cstring>
#include <string>

namespace tougda {

inline int64_t as_field(pybind11::handle value) {
  if (value.is_none()) return 0;
  if (PyLong_Check(value.ptr())) return value.cast<int64_t>();
  if (PyFloat_Check(value.ptr())) {
    const double number = PyFloat_AS_DOUBLE(value.ptr());
    int64_t bits;
    std::memcpy(&bits, &number, sizeof bits);
    return bits;
  }
  static const pybind11::handle data_ptr = PyUnicode_InternFromString("data_ptr");
  PyObject* address = PyObject_CallMethodNoArgs(value.ptr(), data_ptr.ptr());
  if (!address) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(address).cast<int64_t>();
}

// Writes values, and the items of tuples in their place, to fields[count...] while there is room.
inline void flatten(pybind11::handle value, int64_t* fields, size_t room, size_t& count) {
  if (PyTuple_Check(value.ptr())) {
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(value.ptr()); ++k) {
      flatten(PyTuple_GET_ITEM(value.ptr(), k), fields, room, count);
    }
  } else if (count++ < room) {
    fields[count - 1] = as_field(value);
  }
}

// The Python arguments fill the fields of Args in order. The kernel runs without the GIL.
template <class Args, class Kernel>
void bind(pybind11::module_& module, const char* name, Kernel kernel) {
  static_assert(sizeof(void*) == 8, "the kernels need a 64-bit platform");
  module.def(name, [name, kernel](const pybind11::args& given) {
    constexpr size_t wanted = sizeof(Args) / 8;
    int64_t fields[wanted];
    size_t count = 0;
    flatten(given, fields, wanted, count);
    if (count != wanted) {
      throw pybind11::type_error(std::string(name) + " takes " + std::to_string(wanted) +
                                 " values, not " + std::to_string(count));
    }
    Args args;
    std::memcpy(&args, fields, sizeof args);
    pybind11::gil_scoped_release released;
    kernel(args);
  });
}

}  // namespace tougda
