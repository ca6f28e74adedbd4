//! A node with its operands looked up.

use super::proto::{self, Attribute};
use super::tensor::Tensor;
use crate::error::{Error, Result, refuse};

pub(super) struct Node<'a> {
    pub attributes: &'a [Attribute],
    /// `None` where an optional operand is left out.
    pub operands: Vec<Option<Tensor>>,
}

impl Node<'_> {
    pub fn optional(&self, k: usize) -> Option<&Tensor> {
        self.operands.get(k)?.as_ref()
    }

    pub fn operand(&self, k: usize) -> Result<&Tensor> {
        self.optional(k).ok_or_else(|| Error::input(format!("operand {k} is missing")))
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

    /// A list that older operator sets give as the attribute `name`, and newer ones as operand `k`.
    pub fn ints(&self, name: &str, k: usize) -> Result<Option<Vec<i64>>> {
        match self.attribute(name, Attribute::INTS)? {
            Some(attribute) => Ok(Some(attribute.ints.clone())),
            None => self.optional(k).map(Tensor::integers).transpose(),
        }
    }

    fn attribute(&self, name: &str, kind: i32) -> Result<Option<&Attribute>> {
        match self.attributes.iter().find(|attribute| attribute.name == name) {
            Some(found) if found.kind != kind => refuse!("attribute `{name}` has the wrong type"),
            found => Ok(found),
        }
    }
}

pub(super) fn required<T>(setting: Option<T>, name: &str) -> Result<T> {
    setting.ok_or_else(|| Error::input(format!("`{name}` is missing")))
}

impl proto::Node {
    /// A standard operator, named after its one result.
    pub fn new(operator: &str, operands: &[&str], result: &str) -> Self {
        Self {
            input: operands.iter().map(|&name| name.to_owned()).collect(),
            output: vec![result.to_owned()],
            name: result.to_owned(),
            op_type: operator.to_owned(),
            ..Self::default()
        }
    }

    pub fn with_int(self, name: &str, value: i64) -> Self {
        self.with(name, Attribute { i: Some(value), kind: Attribute::INT, ..Attribute::default() })
    }

    pub fn with(mut self, name: &str, value: Attribute) -> Self {
        self.attribute.push(Attribute { name: name.to_owned(), ..value });
        self
    }
}
