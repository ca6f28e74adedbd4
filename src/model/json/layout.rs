//! The layout of the file: each object in a list starts a line, and all else runs on.

use std::io::{self, Write};
use std::mem::take;

use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, Serializer};

pub(super) fn write(record: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    record.serialize(&mut Serializer::with_formatter(&mut *out, Layout::default()))?;
    writeln!(out)
}

#[derive(Default)]
struct Layout {
    /// The number of lists that are open.
    depth: usize,
    /// Whether an object was the last thing to end, which after a list means a list of objects.
    after_object: bool,
    /// Whether a comma in a list still waits for its space or its line break.
    after_comma: bool,
}

impl Layout {
    fn begin_scalar<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.after_object = false;
        out.write_all(if take(&mut self.after_comma) { b" " } else { b"" })
    }
}

impl Formatter for Layout {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth += 1;
        out.write_all(b"[")
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        out.write_all(b"]")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.after_comma = !first;
        CompactFormatter.begin_array_value(out, first)
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.after_comma = false;
        match self.depth {
            0 => out.write_all(b"{"),
            depth => write!(out, "\n{:indent$}{{", "", indent = 2 * depth),
        }
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.after_object = true;
        out.write_all(b"}")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        match (first, self.after_object) {
            (true, _) => Ok(()),
            (false, true) => out.write_all(b",\n "),
            (false, false) => out.write_all(b", "),
        }
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn begin_string<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.begin_scalar(out)?;
        CompactFormatter.begin_string(out)
    }

    fn write_i32<W: ?Sized + Write>(&mut self, out: &mut W, number: i32) -> io::Result<()> {
        self.begin_scalar(out)?;
        CompactFormatter.write_i32(out, number)
    }

    fn write_u64<W: ?Sized + Write>(&mut self, out: &mut W, number: u64) -> io::Result<()> {
        self.begin_scalar(out)?;
        CompactFormatter.write_u64(out, number)
    }
}
