//! Keyword arguments, read into the library's types.

use std::path::PathBuf;
use std::str::FromStr;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::quote;
use crate::run::client::{given, seconds};
use crate::watch::parse_size;
use crate::{Error, Result, Settings};

/// The keyword arguments of a call. The package has checked their names, and left out each `None`.
#[derive(FromPyObject)]
pub(super) struct Keywords<'py>(Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    pub fn py(&self) -> Python<'py> {
        self.0.py()
    }

    /// An argument that is taken as it is, such as a path or a list.
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        self.0.get_item(name)?.map(|value| value.extract().map_err(Into::into)).transpose()
    }

    pub fn is_on(&self, name: &str) -> PyResult<bool> {
        self.0.get_item(name)?.map_or(Ok(false), |value| value.is_truthy())
    }

    /// An argument that is read from its text, so that the float 0.1 means one tenth.
    pub fn read<T>(&self, name: &str, read: impl Fn(&str) -> Result<T>) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        Ok(Some(read(value.str()?.to_str()?).map_err(|e| e.at(flag(name)))?))
    }

    pub fn parse<T: FromStr<Err = Error>>(&self, name: &str) -> PyResult<Option<T>> {
        self.read(name, str::parse)
    }

    pub fn require<T: FromStr<Err = Error>>(&self, name: &str) -> PyResult<T> {
        self.parse(name)?.ok_or_else(|| Error::input(format!("`{name}` is needed")).into())
    }

    pub fn whole<T: FromStr>(&self, name: &str) -> PyResult<Option<T>> {
        self.read(name, |text| {
            text.parse().map_err(|_| Error::input(format!("{} is not a whole number", quote(text))))
        })
    }

    /// The engines and resources.
    pub fn settings(&self) -> PyResult<Settings> {
        let mut settings = Settings::new().every_point(self.is_on("every_point")?);
        settings = settings.no_native(self.is_on("no_native")?);
        let device = self.read("device", |text| Ok(text.to_owned()))?;
        settings = given(settings, device, Settings::device);
        settings = given(settings, self.parse("backend")?, Settings::backend);
        settings = given(settings, self.parse("compile")?, Settings::compile);
        settings = given(settings, self.parse("check")?, Settings::check);
        settings = given(settings, self.whole("threads")?, Settings::threads);
        settings = given(settings, self.read("memory", parse_size)?, Settings::memory);
        Ok(given(settings, self.read("time_limit", seconds)?, Settings::time_limit))
    }

    /// The same, with the shard and the files that a run writes.
    pub fn settings_with_files(&self) -> PyResult<Settings> {
        let path = |name| self.get::<PathBuf>(name);
        let mut settings = given(self.settings()?, self.parse("shard")?, Settings::shard);
        settings = given(settings, path("checkpoint")?, Settings::checkpoint);
        settings = given(settings, path("dump")?, Settings::dump);
        Ok(given(settings, path("save_violations")?, Settings::save_violations))
    }
}

/// The library's messages name each option as its flag, so those about keywords do the same.
pub(super) fn flag(keyword: &str) -> String {
    format!("--{}", keyword.replace('_', "-"))
}
