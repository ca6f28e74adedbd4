//! One use of an operator: a model's node, with its operands looked up.

use super::element::Element;
use super::proto::{self, Attribute};
use super::tensor::Tensor;
use crate::error::{Error, Result, refuse};

pub(super) struct Call<'a> {
    pub node: &'a proto::Node,
    /// `None` where an optional operand is left out.
    pub operands: Vec<Option<Tensor>>,
    /// For each result, whether anything reads it.
    pub is_read: Vec<bool>,
    /// The model's version of the standard operators.
    pub opset: i64,
}

impl Call<'_> {
    /// The same node on other operands, for an operator that is built on another.
    pub fn on(&self, operands: impl IntoIterator<Item = Tensor>) -> Self {
        Self { operands: operands.into_iter().map(Some).collect(), is_read: Vec::new(), ..*self }
    }

    /// Whether the node has a result `k` that something reads.
    pub fn gives(&self, k: usize) -> bool {
        self.is_read.get(k) == Some(&true)
    }

    pub fn optional(&self, k: usize) -> Option<&Tensor> {
        self.operands.get(k)?.as_ref()
    }

    pub fn operand(&self, k: usize) -> Result<&Tensor> {
        self.optional(k).ok_or_else(|| Error::input(format!("operand {k} is missing")))
    }

    /// All operands, of an operator that takes one or more.
    pub fn all_operands(&self) -> Result<Vec<&Tensor>> {
        self.operand(0)?;
        Ok(self.operands.iter().flatten().collect())
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.attribute(name, Attribute::INT)?.map(Attribute::i))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.int(name)?.is_some_and(|flag| flag != 0))
    }

    pub fn float(&self, name: &str) -> Result<Option<f32>> {
        Ok(self.attribute(name, Attribute::FLOAT)?.map(Attribute::f))
    }

    /// An attribute that names a type, or is 0 for none.
    pub fn element(&self, name: &str) -> Result<Option<Element>> {
        self.int(name)?.filter(|&number| number != 0).map(Element::numbered).transpose()
    }

    /// A number that must be finite, or `default` if it is absent.
    pub fn finite(&self, name: &str, default: f32) -> Result<f32> {
        match self.float(name)?.unwrap_or(default) {
            number if number.is_finite() => Ok(number),
            number => refuse!("attribute `{name}` is {number}, and must be finite"),
        }
    }

    pub fn ints(&self, name: &str) -> Result<Option<&[i64]>> {
        Ok(self.attribute(name, Attribute::INTS)?.map(|attribute| &*attribute.ints))
    }

    pub fn floats(&self, name: &str) -> Result<Option<&[f32]>> {
        Ok(self.attribute(name, Attribute::FLOATS)?.map(|attribute| &*attribute.floats))
    }

    /// A list that older operator sets give as the attribute `name`, and newer ones as operand `k`.
    pub fn ints_or_operand(&self, name: &str, k: usize) -> Result<Option<&[i64]>> {
        match self.ints(name)? {
            Some(ints) => Ok(Some(ints)),
            None => self.optional(k).map(Tensor::integers).transpose(),
        }
    }

    /// The meaning of a text attribute. The first choice is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(given) = self.attribute(name, Attribute::STRING)?.filter(|a| !a.s.is_empty())
        else {
            return Ok(choices[0].1);
        };
        match choices.iter().find(|(text, _)| text.as_bytes() == given.s) {
            Some(&(_, choice)) => Ok(choice),
            None => {
                let texts: Vec<_> = choices.iter().map(|&(text, _)| text).collect();
                refuse!("attribute `{name}` must be one of {}", texts.join(", "))
            }
        }
    }

    pub fn attribute(&self, name: &str, kind: i32) -> Result<Option<&Attribute>> {
        match self.node.attribute.iter().find(|attribute| attribute.name == name) {
            Some(found) if found.kind != kind => refuse!("attribute `{name}` has the wrong type"),
            found => Ok(found),
        }
    }
}

pub(super) fn required<T>(setting: Option<T>, name: &str) -> Result<T> {
    setting.ok_or_else(|| Error::input(format!("`{name}` is missing")))
}
