//! NumPy's `.npy` files.

use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{Cell, Table, check_size, choose};
use crate::error::{Error, Result, refuse};
use crate::number::Value;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

const MAX_HEADER_BYTES: usize = 4096;

/// What comes before the values in a file of little-endian `f64`, stored row by row.
pub(crate) fn header(rows: u64, columns: usize) -> Vec<u8> {
    // The values start at byte 128, aligned as the format asks. The longest shape fits.
    const LENGTH: u8 = 118;
    let fields =
        format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({rows}, {columns})}}");
    let padded = format!("{fields:0$}\n", usize::from(LENGTH) - 1);
    [MAGIC, &[1, 0, LENGTH, 0], padded.as_bytes()].concat()
}

pub(super) fn parse<C: Cell>(bytes: &[u8], chosen: &[String]) -> Result<Table<C>> {
    let (header, data) = split(bytes)?;
    let DType::Plain(element) = header.dtype() else { refuse!("{NOT_PLAIN}") };
    let size = element.size_field() as usize;
    let convert: fn(u64, usize) -> Value = match (element.type_char(), size) {
        (TypeChar::Float, 2) => |bits, _| f16::from_bits(bits as u16).to_f32().into(),
        (TypeChar::Float, 4) => |bits, _| f32::from_bits(bits as u32).into(),
        (TypeChar::Float, 8) => |bits, _| f64::from_bits(bits).into(),
        (TypeChar::Uint | TypeChar::Bool, 1..=8) => {
            |bits, _| Value::from_parts(false, bits.into(), 0)
        }
        (TypeChar::Int, 1..=8) => |bits, size| {
            let integer = (bits << (64 - 8 * size)) as i64 >> (64 - 8 * size);
            Value::from_parts(integer < 0, integer.unsigned_abs().into(), 0)
        },
        _ => refuse!("the type `{element}` is not supported; convert it with .astype(\"float64\")"),
    };
    let length = |&length: &u64| usize::try_from(length).unwrap_or(usize::MAX);
    let (rows, width) = match header.shape() {
        [rows] => (length(rows), 1),
        [rows, width] => (length(rows), length(width)),
        shape => refuse!("the array has shape {shape:?}; reshape it to (rows, columns)"),
    };
    check_size(rows.max(1).saturating_mul(width.max(1)))?;
    if data.len() != rows * width * size {
        refuse!("the array needs {} bytes, but the file has {}", rows * width * size, data.len());
    }
    let columns = choose(chosen, &[], width)?;
    let (row_step, column_step) = if header.order() == Order::C { (width, 1) } else { (1, rows) };
    let cell = |row: usize, column: usize| {
        let bytes = data[(row * row_step + column * column_step) * size..][..size].iter();
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let is_big = element.endianness() == Endianness::Big;
        let bits = if is_big { bytes.fold(0, append) } else { bytes.rfold(0, append) };
        C::of_value(convert(bits, size)).map_err(|e| e.at(format_args!("row {}", row + 1)))
    };
    let cells = (0..rows).flat_map(|row| columns.iter().map(move |&column| cell(row, column)));
    Table::of_cells(columns.len(), cells.collect::<Result<_>>()?)
}

const NOT_PLAIN: &str = "the array has named fields; save a plain array of numbers";

/// The header, and the bytes after it.
fn split(mut bytes: &[u8]) -> Result<(NpyHeader, &[u8])> {
    let damaged = || Error::input("the .npy header is damaged or cut short; save the array again");
    // npyz allocates the stated length, and its parser is slow on nested brackets.
    let (length, rest) = match bytes[MAGIC.len()..] {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]) as usize, rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        _ => return Err(damaged()),
    };
    let text = rest.get(..length).filter(|_| length <= MAX_HEADER_BYTES).ok_or_else(damaged)?;
    if text.iter().filter(|byte| b"{[(".contains(byte)).count() > 3 {
        refuse!("{NOT_PLAIN}");
    }
    let header = NpyHeader::from_reader(&mut bytes).map_err(|_| damaged())?;
    Ok((header, bytes))
}
