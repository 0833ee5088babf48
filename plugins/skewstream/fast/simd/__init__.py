"""LLVM implementations of the SIMD vector operations."""
