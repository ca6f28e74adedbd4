//! Whatever exists once for the network under test, and once more if there is a baseline.

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Both<T> {
    pub tested: T,
    pub baseline: Option<T>,
}

impl<T> Both<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.tested).chain(&self.baseline)
    }

    pub fn as_ref(&self) -> Both<&T> {
        Both { tested: &self.tested, baseline: self.baseline.as_ref() }
    }

    pub fn as_mut(&mut self) -> Both<&mut T> {
        Both { tested: &mut self.tested, baseline: self.baseline.as_mut() }
    }

    pub fn map<U>(self, mut f: impl FnMut(T) -> U) -> Both<U> {
        Both { tested: f(self.tested), baseline: self.baseline.map(f) }
    }

    pub fn try_map<U, E>(self, mut f: impl FnMut(T) -> Result<U, E>) -> Result<Both<U>, E> {
        Ok(Both { tested: f(self.tested)?, baseline: self.baseline.map(f).transpose()? })
    }

    pub fn zip<U>(self, other: Both<U>) -> Both<(T, U)> {
        Both { tested: (self.tested, other.tested), baseline: self.baseline.zip(other.baseline) }
    }
}

impl<T, U> Both<(T, U)> {
    pub fn unzip(self) -> (Both<T>, Both<U>) {
        let ((t, u), (more_t, more_u)) = (self.tested, self.baseline.unzip());
        (Both { tested: t, baseline: more_t }, Both { tested: u, baseline: more_u })
    }
}

impl<T> IntoIterator for Both<T> {
    type Item = T;
    type IntoIter = std::iter::Chain<std::iter::Once<T>, std::option::IntoIter<T>>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(self.tested).chain(self.baseline)
    }
}
