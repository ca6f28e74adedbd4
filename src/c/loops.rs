//! The body of a C function, from its steps.

use std::fmt::Write;
use std::ops::Range;

use super::indices::{Window, numbered, of_term, strided, without_repeats};
use super::names::in_comment;
use super::stages::{Array, Stages};
use super::step::{Procedure, Source, Step, Terms};
use super::tables::{Definitions, Type};
use crate::model::Network;
use crate::number::Value;

struct Writer<'a> {
    stages: &'a Stages,
    definitions: &'a mut Definitions,
    /// The statements of the loop so far.
    lines: Vec<String>,
    /// Starts the names of the step's tables.
    stem: String,
}

/// The statements of `procedure`.
pub(super) fn body(procedure: Procedure, network: &Network, to: &mut Definitions) -> String {
    let (stages, mut text) = (Stages::of(procedure), String::new());
    for Array { name, kind, length } in stages.arrays.iter().filter(|array| array.length > 0) {
        let _ = writeln!(text, "    {} {name}[{length}] = {{0}};", kind.name());
    }
    if stages.loops[0][0] != 0 {
        text += "    (void)inputs;\n";
    }
    for steps in &stages.loops {
        let mut nodes = Vec::from_iter(steps.iter().filter_map(|&step| stages.steps[step].node));
        nodes.dedup();
        text += if text.is_empty() { "" } else { "\n" };
        for node in nodes {
            let _ = writeln!(text, "    /* {} */", describe(network, node));
        }
        let mut writer =
            Writer { stages: &stages, definitions: to, lines: Vec::new(), stem: String::new() };
        writer.write(steps);
        let width = stages.steps[steps[0]].width;
        let _ = write!(text, "    for (int32_t i = 0; i < {width}; i++)");
        text += &match &writer.lines[..] {
            [only] => format!(" {only}\n"),
            lines => format!(" {{\n        {}\n    }}\n", lines.join("\n        ")),
        };
    }
    text
}

/// A node, as `info` lists it.
fn describe(network: &Network, node: usize) -> String {
    let name = network.labels.nodes.get(node).filter(|name| !name.is_empty());
    let name = name.map_or(String::new(), |name| format!(", {}", in_comment(name)));
    format!("Node {node}{name}: {}.", network.graph.nodes[node].operator.name())
}

impl Writer<'_> {
    /// One turn of a loop. Each step leaves its result in a variable for the next.
    fn write(&mut self, steps: &[usize]) {
        let (mut variable, mut declared) = (String::new(), Vec::new());
        for (n, &number) in steps.iter().enumerate() {
            let step = &self.stages.steps[number];
            let before = n.checked_sub(1).map(|n| (steps[n], variable.as_str()));
            let code = self.code(step, before);
            let kind = step.kind.max(Type::Int32);
            variable = if kind == Type::Int64 { "wide" } else { "y" }.to_owned();
            self.lines.extend(if number + 1 == self.stages.steps.len() {
                code.lines().map(str::to_owned).collect()
            } else if n + 1 == steps.len() {
                let place = added(self.stages.starts[number].to_string(), "i".to_owned());
                let Array { name, kind: array, .. } =
                    self.stages.arrays[self.stages.array_of(number)];
                let code =
                    if array < Type::Int32 { format!("({})({code})", array.name()) } else { code };
                vec![format!("{name}[{place}] = {code};")]
            } else if declared.contains(&kind) {
                vec![format!("{variable} = {code};")]
            } else {
                declared.push(kind);
                vec![format!("{} {variable} = {code};", kind.name())]
            });
        }
    }

    /// The step's expression, after any statements that it needs. `before` is the step before it
    /// in its loop, and the variable that has its result.
    fn code(&mut self, step: &Step, before: Option<(usize, &str)>) -> String {
        self.stem = step.node.map_or("ends".to_owned(), |node| format!("node{node}"));
        let mut code = step.code.clone();
        if let Some(table) = &step.table {
            code =
                code.replace("$table", &self.definitions.add(&self.name("table"), table.clone()));
        }
        let terms = step.terms.as_ref().map(|terms| self.terms(terms, step.kind));
        let mut statements = terms.unwrap_or_default();
        for (k, operand) in step.operands.iter().enumerate().rev() {
            let source = match before {
                Some((before, variable)) if operand[0].step() == Some(before) => {
                    variable.to_owned()
                }
                _ => self.operand(operand, step),
            };
            let mark = format!("${k}");
            (code, statements) = (code.replace(&mark, &source), statements.replace(&mark, &source));
        }
        self.lines.extend(statements.lines().map(str::to_owned));
        // `y` has 32 bits already, and a negative constant needs no second sign.
        match step.kind.is_integer() {
            true => code.replace("(int32_t)y", "y").replace("- -", "+ ").replace("+ -", "- "),
            false => code,
        }
    }

    fn name(&self, what: &str) -> String {
        format!("{}_{what}", self.stem)
    }

    fn strided(&mut self, list: &[i64], what: &str) -> String {
        strided(list, "i", &self.name(what), self.definitions)
    }

    fn place(&self, source: &Source) -> Option<i64> {
        match *source {
            Source::Result { step, index } => Some(self.stages.place(step, index)),
            Source::Constant(_) => None,
        }
    }

    /// The name of the array that has `sources`.
    fn array(&self, sources: &[Source]) -> &'static str {
        let step = sources.iter().find_map(|source| source.step());
        self.stages.arrays[step.map_or(0, |step| self.stages.array_of(step))].name
    }

    /// An expression for `sources[i]`.
    fn operand(&mut self, sources: &[Source], step: &Step) -> String {
        if let Some(places) = sources.iter().map(|s| self.place(s)).collect::<Option<Vec<_>>>() {
            return format!("{}[{}]", self.array(sources), self.strided(&places, "places"));
        }
        let (kept, place) = without_repeats(sources);
        let what = if step.terms.is_some() { "biases" } else { "constants" };
        match kept.iter().map(constant).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[only]) => step.kind.literal(only),
            Some(all)
                if step.kind.is_integer()
                    && all.iter().zip(0..).all(|(own, k)| own.to_f64() == f64::from(k)) =>
            {
                format!("({place})")
            }
            Some(all) => {
                format!("{}[{place}]", self.definitions.values(&self.name(what), step.kind, all))
            }
            None => self.listed(&kept, &place, step.kind),
        }
    }

    /// An expression for `sources[place]`, from a table in which a negative entry is a constant.
    fn listed(&mut self, sources: &[Source], place: &str, kind: Type) -> String {
        let (constants, numbers) = numbered(sources.iter().filter_map(constant));
        let mut numbers = numbers.into_iter().map(|number| -1 - number);
        let entries = sources.iter().filter_map(|s| self.place(s).or_else(|| numbers.next()));
        let (entries, array) = (Vec::from_iter(entries), self.array(sources));
        if constants.is_empty() && !sources.is_empty() {
            let counter = if place.contains(' ') { format!("({place})") } else { place.to_owned() };
            return format!(
                "{array}[{}]",
                strided(&entries, &counter, &self.name("places"), self.definitions)
            );
        }
        let entry =
            format!("{}[{place}]", self.definitions.integers(&self.name("places"), &entries));
        let table = self.definitions.values(&self.name("constants"), kind, &constants);
        match entries.iter().any(|&entry| entry >= 0) {
            true => format!("({entry} < 0 ? {table}[-1 - {entry}] : {array}[{entry}])"),
            false => format!("{table}[-1 - {entry}]"),
        }
    }

    /// The statements that go through the terms of result `i`.
    fn terms(&mut self, terms: &Terms, kind: Type) -> String {
        let lengths = Vec::from_iter(terms.rows.iter().map(|row| row.len() as i64));
        let mut code = terms.code.replace("$n", &self.strided(&lengths, "lengths"));
        if !terms.first_weights.is_empty() {
            let weights = self.definitions.values(&self.name("weights"), kind, &terms.weights);
            let row = self.strided(&terms.first_weights, "rows");
            let place = added(self.variable("row", row), "k".to_owned());
            code = code.replace("$w", &format!("{weights}[{place}]"));
        }
        let source = self.in_window(terms, kind).unwrap_or_else(|| {
            let starts = Vec::from_iter(terms.rows.iter().map(|row| row.start as i64));
            let source = self.listed(&terms.sources, "start + k", kind);
            if source.contains("start + k") {
                let start = self.strided(&starts, "starts");
                self.lines.push(format!("const int32_t start = {start};"));
            }
            source
        });
        code.replace("$x", &source)
    }

    /// The source of term `k`, if all results read one window, padded with one constant.
    fn in_window(&mut self, Terms { rows, sources, .. }: &Terms, kind: Type) -> Option<String> {
        let (padding, _) = numbered(sources.iter().filter_map(constant));
        let is_regular = padding.len() <= 1 && rows.iter().all(|row| row.len() == rows[0].len());
        (is_regular && sources.iter().any(|source| source.step().is_some())).then_some(())?;
        let (rows, list_of_result) = numbered(rows.iter().cloned());
        let list = |row: Range<usize>| {
            Vec::from_iter(sources[row].iter().map(|source| self.place(source)))
        };
        let lists: Vec<_> = rows.into_iter().map(list).collect();
        let Window { starts, offsets } = Window::find(&lists)?;
        let for_results = |of_lists: &[i64]| {
            Vec::from_iter(list_of_result.iter().map(|&list| of_lists[list as usize]))
        };
        let start = self.strided(&for_results(&starts), "starts");
        let offset = of_term(&offsets, &self.name("offsets"), self.definitions);
        let source =
            format!("{}[{}]", self.array(sources), added(self.variable("start", start), offset));
        let Some(&padding) = padding.first() else { return Some(source) };

        // Few patches differ in which terms are padding, and few terms in the patches where they are.
        let inside = |list: &Vec<Option<i64>>| Vec::from_iter(list.iter().map(Option::is_some));
        let (edges, edge_of_list) = numbered(lists.iter().map(inside));
        let column = |k: usize| Vec::from_iter(edges.iter().map(|edge| i64::from(edge[k])));
        let (taps, tap_of_term) = numbered((0..offsets.len()).map(column));
        let table = (0..edges.len()).flat_map(|edge| taps.iter().map(move |tap| tap[edge]));
        let table = self.definitions.integers(&self.name("is_inside"), &Vec::from_iter(table));
        let edge_starts = Vec::from_iter(edge_of_list.iter().map(|edge| edge * taps.len() as i64));
        let edge = self.strided(&for_results(&edge_starts), "edges");
        let tap = of_term(&tap_of_term, &self.name("taps"), self.definitions);
        let place = added(self.variable("edge", edge), tap);
        Some(format!("({table}[{place}] ? {source} : {})", kind.literal(padding)))
    }

    /// `expression` itself if it is a number, and otherwise a variable that holds it.
    fn variable(&mut self, name: &str, expression: String) -> String {
        if expression.parse::<i64>().is_ok() {
            return expression;
        }
        self.lines.push(format!("const int32_t {name} = {expression};"));
        name.to_owned()
    }
}

fn constant(source: &Source) -> Option<Value> {
    match *source {
        Source::Constant(value) => Some(value),
        Source::Result { .. } => None,
    }
}

fn added(a: String, b: String) -> String {
    match (&a[..], &b[..]) {
        ("0", _) => b,
        (_, "0") => a,
        _ => format!("{a} + {b}"),
    }
}
