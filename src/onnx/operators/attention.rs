//! `Attention`. A key that constants hide from a query is left out of its softmax and its sum, so
//! such a mask costs nothing, and needs no -∞.

use std::collections::BTreeMap;

use super::elementwise::{choose_by, combine, function, operation};
use super::{casts, moving};
use crate::error::{Result, refuse};
use crate::model::{Operator, Reduction};
use crate::number::Binary::{Add, Div, Equal, Mul};
use crate::number::Unary;
use crate::onnx::builder::Builder;
use crate::onnx::call::{Call, required};
use crate::onnx::element::Element;
use crate::onnx::tensor::{self, Tensor};

/// The operands, with the axes of the batch, the heads, the sequence, and a head's values. A *row*
/// is one query of one head, and a *pair* is the place of a row and a key among all the scores.
struct Heads {
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
}

/// The result, the keys and values with their past, and the scores at one of four stages.
pub(super) fn attention(builder: &mut Builder, call: &Call) -> Result<Vec<Tensor>> {
    let given = Heads::new(builder, call)?;
    let (element, shape) = (given.queries.element, given.shape_of_scores());
    let (all_pairs, keys, width) = (tensor::count(&shape)?, shape[3], given.values.shape[3]);
    builder.budget.spend(all_pairs, 2)?;
    let mask = call
        .optional(3)
        .map(|mask| additive(builder, call, (mask, element), &shape))
        .transpose()?;
    let is_visible = visible_pairs(call, &shape, mask.as_ref())?;
    // A constant mask of truth values has done its work.
    let is_zero = |numbers: &[f64]| numbers.iter().all(|&n| n == 0.0 || n == f64::NEG_INFINITY);
    let mask = mask.filter(|mask| !mask.floats().is_ok_and(is_zero));
    let heads = given.scaled(builder, call)?;

    // Rows that see equally many keys share their nodes.
    let mut by_count = BTreeMap::<usize, (Vec<usize>, Vec<usize>)>::new();
    for row in 0..all_pairs / keys {
        let seen = (row * keys..(row + 1) * keys).filter(|&pair| is_visible[pair]);
        let (rows, pairs) = by_count.entry(seen.clone().count()).or_default();
        rows.push(row);
        pairs.extend(seen);
    }
    let (mut sums, mut masked, mut shares) = (Vec::new(), Vec::new(), Vec::new());
    for (count, (rows, pairs)) in by_count {
        builder.budget.spend(rows.len(), width)?;
        let places = Vec::from_iter(rows.iter().flat_map(|row| row * width..(row + 1) * width));
        if count == 0 {
            let zeros = builder.broadcast_to(&Tensor::scalar(element, 0.0), &[places.len()])?;
            sums.push((places, zeros));
            continue;
        }
        let mask = mask.as_ref().map(|mask| mask.picked(&pairs));
        let scores = heads.scores(builder, &pairs)?;
        let mut scores = capped(builder, call, scores)?;
        if let Some(mask) = &mask {
            scores = operation(builder, Add, &scores, mask)?;
        }
        let weights = softmax(builder, call, (&scores, count), mask.as_ref())?;
        sums.push((places, heads.weighted_sums(builder, &weights, &pairs, count)?));
        masked.push((pairs.clone(), scores));
        shares.push((pairs, weights));
    }
    let sums = builder.merged(&sums)?.reshaped([&shape[..3], &[width]].concat())?;
    let result = match call.operand(0)?.rank() {
        3 => builder.permuted(&sums, &[0, 2, 1, 3])?.reshaped(vec![
            shape[0],
            shape[2],
            shape[1] * width,
        ])?,
        _ => sums,
    };
    let mut results = vec![result, given.keys, given.values];
    if !call.gives(3) {
        return Ok(results);
    }
    let scores = match call.int("qk_matmul_output_mode")?.unwrap_or(0) {
        stage @ (0 | 1) => {
            let scores = heads.scores(builder, &Vec::from_iter(0..all_pairs))?;
            if stage == 0 { scores } else { capped(builder, call, scores)? }
        }
        stage @ (2 | 3) => {
            let (mut parts, filler) =
                if stage == 2 { (masked, f64::NEG_INFINITY) } else { (shares, 0.0) };
            let hidden = Vec::from_iter((0..all_pairs).filter(|&pair| !is_visible[pair]));
            let filler = builder.broadcast_to(&Tensor::scalar(element, filler), &[hidden.len()])?;
            parts.push((hidden, filler));
            builder.merged(&parts)?
        }
        other => refuse!("`qk_matmul_output_mode` is {other}, and must be from 0 to 3"),
    };
    results.push(scores.reshaped(shape)?);
    Ok(results)
}

impl Heads {
    fn new(builder: &mut Builder, call: &Call) -> Result<Self> {
        if call.optional(4).is_some() != call.optional(5).is_some() {
            refuse!("it needs the past of both its keys and its values, or of neither");
        }
        let mut split = |k: usize, name: &str| {
            let data = call.operand(k)?;
            let now = match data.shape[..] {
                [batch, length, width] => {
                    let heads = tensor::length(required(call.int(name)?, name)?)?;
                    let split = data.reshaped(vec![batch, length, heads, width / heads.max(1)])?;
                    builder.permuted(&split, &[0, 2, 1, 3])?
                }
                [_, _, _, _] => data.clone(),
                _ => refuse!("operand {k} has shape {:?}, and needs 3 or 4 axes", data.shape),
            };
            match call.optional(k + 3).filter(|_| k > 0) {
                Some(past) if past.rank() != 4 => refuse!("its past needs 4 axes"),
                Some(past) => moving::join(builder, &[past, &now], 2),
                None => Ok(now),
            }
        };
        let (queries, keys, values) =
            (split(0, "q_num_heads")?, split(1, "kv_num_heads")?, split(2, "kv_num_heads")?);
        let [q, k, v] = [&queries.shape, &keys.shape, &values.shape];
        let is_empty = [q, k, v].iter().any(|shape| shape.contains(&0));
        if is_empty || (q[0], q[3]) != (k[0], k[3]) || k[..3] != v[..3] || q[1] % k[1] != 0 {
            refuse!(
                "queries of shape {q:?} don't fit keys of shape {k:?} and values of shape {v:?}"
            );
        }
        Ok(Self { queries, keys, values })
    }

    fn shape_of_scores(&self) -> Vec<usize> {
        [&self.queries.shape[..3], &[self.keys.shape[2]]].concat()
    }

    /// With queries and keys each multiplied by √scale, as ONNX has it.
    fn scaled(&self, builder: &mut Builder, call: &Call) -> Result<Self> {
        let usual = 1.0 / (self.queries.shape[3] as f64).sqrt();
        let scale = call.float("scale")?.map_or(usual, f64::from);
        if !(0.0..f64::INFINITY).contains(&scale) {
            refuse!("`scale` is {scale}, and must be finite and not negative");
        }
        let root = Tensor::scalar(Element::Fp64, scale.sqrt());
        let root = casts::to(builder, &root, self.queries.element, false)?;
        let queries = combine(builder, Mul, &self.queries, &root)?;
        Ok(Self {
            queries,
            keys: combine(builder, Mul, &self.keys, &root)?,
            values: self.values.clone(),
        })
    }

    /// The place of a pair's key among those of all heads. Neighbouring heads may share their keys.
    fn key_of(&self, pair: usize) -> usize {
        let (length, sharing) = (self.keys.shape[2], self.queries.shape[1] / self.keys.shape[1]);
        pair / length / self.queries.shape[2] / sharing * length + pair % length
    }

    fn scores(&self, builder: &mut Builder, pairs: &[usize]) -> Result<Tensor> {
        let (keys, length) = (self.keys.shape[2], self.keys.shape[3]);
        builder.budget.spend(pairs.len(), 2 * length)?;
        let runs = |data: &Tensor, run_of: &dyn Fn(usize) -> usize| {
            let starts = pairs.iter().map(|&pair| run_of(pair) * length);
            data.picked(&Vec::from_iter(starts.flat_map(|start| start..start + length)))
        };
        let factors =
            [runs(&self.queries, &|pair| pair / keys), runs(&self.keys, &|pair| self.key_of(pair))];
        products(builder, factors, length)
    }

    /// For each row, which has `count` of the `pairs`, its values times their `weights`, summed.
    fn weighted_sums(
        &self,
        builder: &mut Builder,
        weights: &Tensor,
        pairs: &[usize],
        count: usize,
    ) -> Result<Tensor> {
        let width = self.values.shape[3];
        let shape = [pairs.len() / count, width, count];
        let of_weights = builder.offsets(&shape, |axis, index| index * [count, 0, 1][axis])?;
        let of_value =
            |(term, &k): (usize, &usize)| self.key_of(pairs[k]) * width + term / count % width;
        let of_values = Vec::from_iter(of_weights.iter().enumerate().map(of_value));
        products(builder, [weights.picked(&of_weights), self.values.picked(&of_values)], count)
    }
}

fn products(builder: &mut Builder, [a, b]: [Tensor; 2], length: usize) -> Result<Tensor> {
    let both = builder.alike(&[&a, &b], false)?;
    builder.apply(Operator::Products { length }, &[&both[0], &both[1]])
}

/// What a mask adds to the score of each pair. From operator set 24 on, one that is too short
/// hides the last keys.
fn additive(
    builder: &mut Builder,
    call: &Call,
    (mask, element): (&Tensor, Element),
    shape: &[usize],
) -> Result<Tensor> {
    let [shown, hidden] = [0.0, f64::NEG_INFINITY].map(|number| Tensor::scalar(element, number));
    let mask = match mask.element {
        Element::Bool => choose_by(builder, mask, &shown, &hidden)?,
        _ => casts::to(builder, mask, element, false)?,
    };
    let length = mask
        .shape
        .last()
        .filter(|_| call.opset >= 24)
        .map_or(shape[3], |&length| length.min(shape[3]));
    let short = builder.broadcast_to(&mask, &[&shape[..3], &[length]].concat())?;
    let offset = |pair: usize| match pair % shape[3] {
        key if key < length => pair / shape[3] * length + key,
        _ => short.len(),
    };
    builder.picked_or(&short, (0..tensor::count(shape)?).map(offset).collect(), &hidden)
}

/// For each pair, whether the query may see the key, as far as constants decide that.
fn visible_pairs(call: &Call, shape: &[usize], mask: Option<&Tensor>) -> Result<Vec<bool>> {
    let [batch, heads, queries, keys] = [0, 1, 2, 3].map(|axis| shape[axis] as i64);
    let past = call.optional(4).map(|past| past.shape[2] as i64);
    let filled = call
        .optional(6)
        .map(Tensor::integers)
        .transpose()
        .map_err(|e| e.at("`nonpad_kv_seqlen`"))?;
    let fits =
        |filled: &[i64]| filled.len() == shape[0] && filled.iter().all(|n| (0..=keys).contains(n));
    if filled.is_some_and(|filled| past.is_some() || !fits(filled)) {
        refuse!("`nonpad_kv_seqlen` needs {batch} lengths of at most {keys}, and no past");
    }
    let reach = |name| match call.int(name)?.unwrap_or(-1) {
        -1 => Ok(i64::MAX),
        size if size < 0 => refuse!("`{name}` is {size}, and must be at least -1"),
        size => Ok(size),
    };
    let (behind, ahead) = (reach("left_window_size")?, reach("right_window_size")?);
    let ahead = if call.flag("is_causal")? { 0 } else { ahead };
    let added = mask.and_then(|mask| mask.floats().ok());
    let is_visible = |pair: i64| {
        let (entry, query, key) =
            (pair / keys / queries / heads, pair / keys % queries, pair % keys);
        let filled = filled.map(|filled| filled[entry as usize]);
        let position = query + filled.map(|filled| filled - queries).or(past).unwrap_or(0);
        (-behind..=ahead).contains(&(key - position))
            && key < filled.unwrap_or(keys)
            && added.is_none_or(|added| added[pair as usize] != f64::NEG_INFINITY)
    };
    Ok((0..batch * heads * queries * keys).map(is_visible).collect())
}

/// softcap ⊗ tanh(score ⊘ softcap), if there is a cap.
fn capped(builder: &mut Builder, call: &Call, scores: Tensor) -> Result<Tensor> {
    let cap = match call.finite("softcap", 0.0)? {
        0.0 => return Ok(scores),
        cap if cap < 0.0 => refuse!("`softcap` is {cap}, and must not be negative"),
        cap => {
            casts::to(builder, &Tensor::scalar(Element::Fp32, cap.into()), scores.element, false)?
        }
    };
    let shrunk = operation(builder, Div, &scores, &cap)?;
    let bent = function(builder, Unary::Tanh, &shrunk)?;
    combine(builder, Mul, &bent, &cap)
}

/// The softmax of each run of `length` scores, or zeros where a computed `mask` hides them all.
fn softmax(
    builder: &mut Builder,
    call: &Call,
    (scores, length): (&Tensor, usize),
    mask: Option<&Tensor>,
) -> Result<Tensor> {
    let element = scores.element;
    let precise =
        casts::to(builder, scores, call.element("softmax_precision")?.unwrap_or(element), false)?;
    let shares = builder.apply(Operator::Softmax { length, log: false }, &[&precise])?;
    let shares = casts::to(builder, &shares, element, false)?;
    let Some(mask) = mask.filter(|mask| mask.is_computed()) else { return Ok(shares) };
    let largest = builder.apply(Operator::Reduce { reduction: Reduction::Max, length }, &[mask])?;
    let is_blind =
        operation(builder, Equal, &largest, &Tensor::scalar(element, f64::NEG_INFINITY))?;
    let (is_blind, rows) =
        (is_blind.reshaped(vec![largest.len(), 1])?, shares.reshaped(vec![largest.len(), length])?);
    choose_by(builder, &is_blind, &Tensor::scalar(element, 0.0), &rows)?
        .reshaped(vec![shares.len()])
}
