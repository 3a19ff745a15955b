// EXPORT(kernel) gives Python a way to launch a kernel, and its signature as the compiler sees it.
#pragma once
#include <string>
#include <type_traits>
#include <utility>

#include "fibers.h"

namespace emulator {

// A NumPy type code such as "i8", where "V" is a struct, after "*" for a pointer.
template <class T>
std::string type_code() {
    if constexpr (std::is_pointer_v<T>) return "*" + type_code<std::remove_pointer_t<T>>();
    const char* kind = std::is_class_v<T>            ? "V"
                       : std::is_floating_point_v<T> ? "f"
                       : std::is_signed_v<T>         ? "i"
                                                     : "u";
    return kind + std::to_string(sizeof(T));
}

template <class... Parameters>
std::string signature(void (*)(Parameters...)) {
    return (std::string() + ... + (type_code<Parameters>() + " "));
}

template <class... Parameters, size_t... I>
void apply(void (*kernel)(Parameters...), void** values, std::index_sequence<I...>) {
    kernel(*static_cast<Parameters*>(values[I])...);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), void** values) {
    apply(kernel, values, std::index_sequence_for<Parameters...>());
}

}  // namespace emulator

#define EXPORT(kernel)                                                                            \
    extern "C" const char* signature_of_##kernel() {                                              \
        static const std::string codes = emulator::signature(kernel);                             \
        return codes.c_str();                                                                     \
    }                                                                                             \
    extern "C" bool launch_##kernel(void** values, unsigned blocks, int threads, uint64_t seed) { \
        const auto body = [](void** values) { emulator::call(kernel, values); };                  \
        return emulator::run_grid(body, values, blocks, threads, seed);                           \
    }
