//! The allocator's settings for a process that lives for a millisecond.

/// By default glibc grows a thread's heap by one system call for each page, and gives each large block
/// back when it is freed, so that the next one has to fault its pages in again.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub(super) fn keep_pages() {
    // Twice as much could be backed by a huge page, which would have to be cleared.
    const STEP: libc::c_int = 1 << 20;
    for setting in [libc::M_TOP_PAD, libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: no other thread has started, and a refused value changes nothing.
        unsafe { libc::mallopt(setting, STEP) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn keep_pages() {}
