//! Threads that call a driver, and that a run does not wait for.

use std::sync::Mutex;
use std::thread::JoinHandle;

use super::lock;

/// Held while one of them works. So they take one core, and the process can wait for them.
static BUSY: Mutex<()> = Mutex::new(());

/// `None` if no thread can be started.
pub(super) fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<JoinHandle<T>> {
    #[cfg(unix)]
    wait_at_exit();
    let alone = || {
        let _busy = lock(&BUSY);
        work()
    };
    // Compilers recurse deeply on long functions.
    std::thread::Builder::new().stack_size(16 << 20).spawn(alone).ok()
}

/// `exit` runs a driver's destructors while other threads go on, which would crash its compiler.
/// Windows ends those threads first.
#[cfg(unix)]
fn wait_at_exit() {
    static PROCESS: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    extern "C" fn wait() {
        // The child of a fork has no thread that could let go.
        if PROCESS.get() == Some(&std::process::id()) {
            std::mem::forget(lock(&BUSY));
        }
    }
    PROCESS.get_or_init(|| {
        // SAFETY: `wait` does not unwind, and touches only statics.
        unsafe { libc::atexit(wait) };
        std::process::id()
    });
}
