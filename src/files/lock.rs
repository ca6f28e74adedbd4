//! A lock on a file, which keeps two runs from the same work.

use std::fs::{File, TryLockError};

/// Held until it is dropped, or the process ends.
pub(crate) struct Lock(File);

impl Lock {
    /// Doesn't wait for another holder.
    pub fn take(file: File) -> Result<Self, TryLockError> {
        file.try_lock().map(|()| Self(file))
    }
}

impl Drop for Lock {
    /// Closing is not enough. A child process that any thread started meanwhile has a copy of the
    /// descriptor, which would keep the lock until that child runs another program or ends.
    fn drop(&mut self) {
        // If this fails, the lock still ends with the last copy.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_ends_with_its_holder_though_a_copy_of_the_descriptor_lives() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let take = || Lock::take(file.reopen().unwrap());
        let first = take().unwrap();
        let _inherited = first.0.try_clone().unwrap();
        assert!(matches!(take(), Err(TryLockError::WouldBlock)));
        drop(first);
        assert!(take().is_ok());
    }
}
