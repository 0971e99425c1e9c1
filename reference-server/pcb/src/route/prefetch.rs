//! A lattice is far larger than the processor's cache, and waiting for memory would take most of the router's time.

use std::ops::Range;

const CACHE_LINE_BYTES: usize = 64;

/// Asks the processor to bring an element into its cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch<T>(elements: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(element) = elements.get(index) {
        safe_arch::prefetch_t0(element);
    }
}

#[inline(always)]
pub(super) fn prefetch_all<T>(elements: &[T], indices: Range<usize>) {
    prefetch(elements, indices.end - 1);
    for index in indices.step_by(CACHE_LINE_BYTES / size_of::<T>()) {
        prefetch(elements, index);
    }
}
