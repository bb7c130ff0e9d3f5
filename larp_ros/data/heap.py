"""Tunes glibc's allocator for large arrays that are allocated many times a second."""

import ctypes

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
MAX_HEAP_ALLOCATION_BYTES = 32 * 2**20


def retain_freed_memory() -> None:
    """By default a freed frame returns to the kernel, so the next one takes a fault per page."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_THRESHOLD, MAX_HEAP_ALLOCATION_BYTES)
    mallopt(M_TRIM_THRESHOLD, 2 * MAX_HEAP_ALLOCATION_BYTES)
