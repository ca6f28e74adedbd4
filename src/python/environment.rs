//! Working under the processor's standard floating-point settings.
//!
//! `torch.set_flush_denormal(True)`, or a library that was linked with `-ffast-math`, makes a thread
//! read subnormals as zero, and the threads that it starts inherit that.

use pyo3::Python;

/// Does `work` without the GIL, with subnormals and with ties to even.
pub(super) fn detach<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        let _callers = Restore(control::replace(control::STANDARD));
        work()
    })
}

struct Restore(control::Word);

impl Drop for Restore {
    fn drop(&mut self) {
        control::replace(self.0);
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    pub type Word = u32;
    /// MXCSR with every exception masked, and nothing else set.
    pub const STANDARD: Word = 0x1f80;

    pub fn replace(new: Word) -> Word {
        let mut old = 0;
        // SAFETY: both pointers are valid, and `new` is the setting that Rust assumes, or the caller's.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &new)
        };
        old
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    pub type Word = u64;
    /// FPCR with nothing set.
    pub const STANDARD: Word = 0;

    pub fn replace(new: Word) -> Word {
        let old;
        // SAFETY: `new` is the setting that Rust assumes, or the caller's.
        unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new) };
        old
    }
}

/// PyTorch has no such switch on other processors.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub type Word = u32;
    pub const STANDARD: Word = 0;

    pub fn replace(new: Word) -> Word {
        new
    }
}
