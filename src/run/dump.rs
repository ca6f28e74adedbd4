//! The files of points that a run writes: every output, and the first violations.

use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use crate::error::{Error, Result, refuse};
use crate::files::{OutputFile, folder_of};
use crate::judge::View;
use crate::number::{Format, Value};
use crate::plan::{Both, Plan, Settings};
use crate::question::table::npy_header;
use crate::report::Count;
use crate::search::context::{Context, Sink};
use crate::sync::lock;
use crate::watch::Watch;

const VALUE_BYTES: u64 = 8;

/// A `.npy` file that tiles fill in, in any order.
pub(super) struct Dump {
    file: Mutex<OutputFile>,
    path: PathBuf,
    header_bytes: u64,
    /// The row at which each of the grid's boxes starts.
    box_starts: Vec<u128>,
}

impl Dump {
    pub fn create(plan: &Plan, settings: &Settings) -> Result<Option<Self>> {
        let Some(path) = &settings.dump else { return Ok(None) };
        if settings.shard.is_some() || settings.checkpoint.is_some() {
            refuse!(
                "a --dump can't span shards or a checkpoint; dump a smaller --domain in one run"
            );
        }
        let format = plan.program.output_format;
        if !Format::FP64.contains(format) {
            refuse!(
                "a --dump holds float64, which would lose bits of {format}; use `eval --inputs` for exact values"
            );
        }
        let file = OutputFile::create(path)?;
        let points = plan.asked.points.as_ref().and_then(Count::to_u128).unwrap_or(u128::MAX);
        let bytes = points.saturating_mul(u128::from(VALUE_BYTES) * plan.program.outputs() as u128);
        let free = fs4::available_space(folder_of(path)).map_err(|e| Error::io(path, e))?;
        if bytes >= free.into() {
            let [bytes, free] = [bytes, free.into()].map(Count::from);
            refuse!(
                "{}: the --dump needs {bytes} bytes, and the disk has {free} free; narrow the --domain",
                path.display()
            );
        }
        let header = npy_header(points as u64, plan.program.outputs());
        file.draft().write_all(&header).map_err(|e| Error::io(path, e))?;
        Ok(Some(Self {
            file: Mutex::new(file),
            path: path.clone(),
            header_bytes: header.len() as u64,
            box_starts: plan.grid.box_starts(),
        }))
    }

    pub fn finish(self) -> Result<()> {
        self.file.into_inner().unwrap_or_else(PoisonError::into_inner).finish(|_| Ok(()))
    }

    fn write_at(&self, position: u64, bytes: &[u8]) -> Result<()> {
        let file = lock(&self.file);
        let mut draft = file.draft();
        let written = draft
            .seek(SeekFrom::Start(self.header_bytes + position))
            .and_then(|_| draft.write_all(bytes));
        written.map_err(|e| Error::io(&self.path, e))
    }
}

impl Sink for Dump {
    /// A tile is written point by point, however little of it has to be run.
    fn most_points(&self) -> u128 {
        1 << 22
    }

    fn take(&self, _: &Context, Both { tested: view, .. }: &Both<View>, _: u128) -> Result<()> {
        let (grid, tile) = (view.grid, view.tile);
        let row_length = grid.lengths(tile).last().unwrap_or(1) as usize;
        let (mut start, mut bytes) = (0, Vec::new());
        for (row, offsets) in view.offsets(tile).chunks(row_length).enumerate() {
            let first = grid.place(tile, (row * row_length) as u128);
            let rank = (self.box_starts[tile.part] + grid.rank_in_box(&first)) as u64;
            let position = rank * view.width as u64 * VALUE_BYTES;
            if position != start + bytes.len() as u64 {
                self.write_at(start, &std::mem::take(&mut bytes))?;
                start = position;
            }
            let values = offsets
                .iter()
                .flat_map(|&offset| offset..offset + view.width)
                .map(|index| view.values.get(index));
            bytes.extend(values.flat_map(|value| value.to_f64().to_le_bytes()));
        }
        self.write_at(start, &bytes)
    }
}

/// Writes the kept violations as a table that `eval` reads. There are `total` in all.
pub(super) fn write_violations(
    file: OutputFile,
    plan: &Plan,
    points: &[&[Value]],
    total: u128,
    watch: &Watch,
) -> Result<()> {
    let kept = points.len();
    if total > kept as u128 {
        watch.notice(format!(
            "saved the first {} of {} violations",
            Count::from(kept as u128),
            Count::from(total)
        ));
    }
    file.finish(|out| {
        let names: Vec<_> = (0..plan.program.inputs).map(|k| format!("x{k}")).collect();
        writeln!(out, "{}", names.join(","))?;
        let fed = |at: &&[Value]| plan.overflows.as_ref().map_or(at.to_vec(), |own| own.fed_as(at));
        let mut rows =
            points.iter().map(fed).map(|at| at.iter().map(Value::to_string).collect::<Vec<_>>());
        rows.try_for_each(|row| writeln!(out, "{}", row.join(",")))
    })
}
